#include "io/formats/jpeg/segments.hpp"

#include <cmath>

#include "io/image/exif.hpp"

namespace grayhound::io::jpeg {
namespace {

using namespace std::string_view_literals;

constexpr int kJfif = 0xe0;
constexpr int kExifOrXmp = 0xe1;
constexpr int kProfile = 0xe2;
constexpr int kPhotoshop = 0xed;
constexpr int kComment = 0xfe;

constexpr std::string_view kXmpPrefix = "http://ns.adobe.com/xap/1.0/\0"sv;
constexpr std::string_view kProfilePrefix = "ICC_PROFILE\0"sv;
constexpr std::size_t kMostSegmentBytes = 65533;

void append_segment(ByteVector& header, int marker, std::string_view prefix, Bytes data) {
  if (data.empty() || prefix.size() + data.size() > kMostSegmentBytes) return;
  append_number(header, 0xff00U | static_cast<unsigned>(marker), 2, Endian::big);
  append_number(header, 2 + prefix.size() + data.size(), 2, Endian::big);
  append(header, as_bytes(prefix));
  append(header, data);
}

ByteVector jfif_fields(const std::optional<Resolution>& dpi) {
  ByteVector fields{1, 1, static_cast<std::uint8_t>(dpi ? 1 : 0)};
  for (const double density : {dpi ? dpi->x : 1, dpi ? dpi->y : 1}) {
    append_number(fields, std::clamp(std::lround(density), 1L, 65535L), 2, Endian::big);
  }
  append_number(fields, 0, 2, Endian::big);
  return fields;
}

}  // namespace

void read_segments(std::span<const Segment> segments, Metadata& metadata) {
  ByteVector profile;
  for (const auto& [marker, data] : segments) {
    if (marker == kExifOrXmp && has_at(data, 0, kExifPrefix) && metadata.exif.empty()) {
      metadata.set_exif(data);
    } else if (marker == kExifOrXmp && has_at(data, 0, kXmpPrefix)) {
      metadata.xmp.assign(data.begin() + kXmpPrefix.size(), data.end());
    } else if (marker == kProfile && has_at(data, 0, kProfilePrefix) &&
               data.size() > kProfilePrefix.size() + 2) {
      append(profile, data.subspan(kProfilePrefix.size() + 2));
    } else if (marker == kPhotoshop || marker == kComment) {
      metadata.annotations.push_back(
          {marker == kComment ? "COM" : "APP13", {data.begin(), data.end()}});
    }
  }
  metadata.set_profile(profile);
}

std::uint64_t count_pictures(std::span<const Segment> segments) {
  constexpr std::uint16_t kPictureList = 0xb002;
  constexpr std::size_t kEntryBytes = 16;
  constexpr std::uint32_t kThumbnailClass = 1;
  std::uint64_t pictures = 1;
  for (const auto& [marker, data] : segments) {
    // An HDR photo's second picture is only its gain map.
    if (marker == kExifOrXmp && as_text(data).find("hdrgm") != std::string_view::npos) return 1;
    if (marker == kJfif && has_at(data, 14, "AMPF")) return 1;
    if (marker != kProfile || !has_at(data, 0, "MPF\0"sv)) continue;
    const Exif index(data.subspan(4));
    const Bytes list = index.value(kPictureList);
    for (std::size_t at = kEntryBytes; at + kEntryBytes <= list.size(); at += kEntryBytes) {
      if ((number_at(list, at, 4, index.endian()) >> 16U & 255U) != kThumbnailClass) ++pictures;
    }
  }
  return pictures;
}

ByteVector make_header(const Metadata& metadata) {
  ByteVector header{0xff, 0xd8};
  append_segment(header, kJfif, "JFIF\0"sv, jfif_fields(metadata.dpi));
  append_segment(header, kExifOrXmp, kExifPrefix, metadata.exif);
  append_segment(header, kExifOrXmp, kXmpPrefix, metadata.xmp);
  constexpr std::size_t kPartBytes = kMostSegmentBytes - kProfilePrefix.size() - 2;
  const Bytes profile = metadata.gray_profile;
  const std::size_t parts = (profile.size() + kPartBytes - 1) / kPartBytes;
  for (std::size_t part = 0; part < parts && parts < 256; ++part) {
    const Bytes rest = profile.subspan(part * kPartBytes);
    append_segment(
        header, kProfile,
        std::string(kProfilePrefix) + static_cast<char>(part + 1) + static_cast<char>(parts),
        rest.first(std::min(rest.size(), kPartBytes)));
  }
  for (const auto& [kind, data] : metadata.annotations) {
    if (kind == "COM" || kind == "APP13")
      append_segment(header, kind == "COM" ? kComment : kPhotoshop, "", data);
  }
  return header;
}

bool fits_header(const Metadata& metadata) {
  return kExifPrefix.size() + metadata.exif.size() <= kMostSegmentBytes &&
         kXmpPrefix.size() + metadata.xmp.size() <= kMostSegmentBytes;
}

Bytes without_header(Bytes stream) {
  const std::size_t size =
      has_at(stream, 2, "\xff\xe0") ? 4 + number_at(stream, 4, 2, Endian::big) : 2;
  return stream.subspan(slice(stream, 0, size).size());
}

}  // namespace grayhound::io::jpeg
