#include "io/formats/jpeg/segments.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/formats/jpeg/trailer.hpp"
#include "io/image/exif.hpp"

namespace grayhound::io::jpeg {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kFormat = "JPEG";
constexpr std::string_view kXmpPrefix = "http://ns.adobe.com/xap/1.0/\0"sv;
constexpr std::string_view kProfilePrefix = "ICC_PROFILE\0"sv;

ByteVector jfif_fields(const Metadata& metadata) {
  ByteVector fields{1, 1, static_cast<std::uint8_t>(metadata.dpi ? 1 : 0)};
  const Resolution density =
      metadata.dpi ? *metadata.dpi : whole_ratio(metadata.aspect.value_or(Resolution{1, 1}), 65535);
  for (const double along : {density.x, density.y})
    append_number(fields, std::clamp(std::lround(along), 1L, 65535L), 2, Endian::big);
  append_number(fields, 0, 2, Endian::big);
  return fields;
}

std::string name_of(const Segment& segment) {
  if (segment.marker == kCom) return "comment";
  if (segment.is(kApp13, "Photoshop")) return "IPTC and Photoshop data";
  return fmt::format("APP{} segment", segment.marker - kApp0);
}

/// Whether a segment only tells how the old pixels were stored, or holds a thumbnail of them.
bool is_superseded(const Segment& segment) {
  return segment.is(kApp0, "JFIF\0"sv) || segment.is(kApp0, "JFXX\0"sv) ||
         segment.is(kApp14, "Adobe") || segment.is(kApp2, kMpfPrefix);
}

/// Empty unless the parts all fit together.
ByteVector join_extended_xmp(std::vector<Bytes> parts) {
  if (std::ranges::any_of(parts, [](Bytes part) { return part.size() < kXmpDataAt; })) return {};
  std::ranges::sort(parts, {},
                    [](Bytes part) { return number_at(part, kXmpOffsetAt, 4, Endian::big); });
  ByteVector packet;
  for (const Bytes part : parts) {
    if (number_at(part, kXmpOffsetAt, 4, Endian::big) != packet.size()) return {};
    append(packet, part.subspan(kXmpDataAt));
  }
  const bool whole =
      !parts.empty() && number_at(parts[0], kXmpSizeAt, 4, Endian::big) == packet.size();
  return whole ? packet : ByteVector{};
}

}  // namespace

void append_segment(ByteVector& header, int marker, std::string_view prefix, Bytes data) {
  if (data.empty() || prefix.size() + data.size() > kMostSegmentBytes) return;
  append_number(header, 0xff00U | static_cast<unsigned>(marker), 2, Endian::big);
  append_number(header, 2 + prefix.size() + data.size(), 2, Endian::big);
  append(header, as_bytes(prefix));
  append(header, data);
}

void read_segments(const FileView& file, ImageInfo& info) {
  const Header header = read_header(file);
  Metadata& metadata = info.metadata;
  ByteVector profile;
  std::vector<Bytes> xmp_parts;
  for (const Segment& segment : header.segments) {
    const auto& [marker, data, whole, offset] = segment;
    if ((marker < kApp0 || marker > kApp15) && marker != kCom) continue;
    if (is_superseded(segment)) continue;
    if (segment.is(kApp1, "Exif") && metadata.exif.empty() && metadata.set_exif(data)) continue;
    if (segment.is(kApp1, kExifPrefix) && !metadata.exif.empty() &&
        !has_at(data, kExifPrefix.size(), "II*") && !has_at(data, kExifPrefix.size(), "MM\0*"sv)) {
      // A block whose preview is too large for one segment goes on in the next.
      append(metadata.exif, data.subspan(kExifPrefix.size()));
    } else if (segment.is(kApp1, kXmpPrefix) && metadata.xmp.empty()) {
      append(metadata.xmp, data.subspan(kXmpPrefix.size()));
    } else if (segment.is(kApp1, kExtendedXmpPrefix)) {
      xmp_parts.push_back(data.subspan(kExtendedXmpPrefix.size()));
      metadata.annotate(kFormat, std::string(kExtendedXmp), whole);
    } else if (segment.is(kApp2, kProfilePrefix) && data.size() > kProfilePrefix.size() + 2) {
      append(profile, data.subspan(kProfilePrefix.size() + 2));
    } else {
      metadata.annotate(kFormat, name_of(segment), whole);
    }
  }
  metadata.set_profile(profile);
  metadata.extended_xmp = join_extended_xmp(std::move(xmp_parts));
  metadata.find_orientation();
  if (header.has_stray_bytes)
    info.lose(Loss::content, "the stray bytes between its segments are left out");
  read_picture_list(file, header, info);
}

ByteVector make_header(const Metadata& metadata) {
  ByteVector header{0xff, 0xd8};
  ByteVector jfif = jfif_fields(metadata);
  if (metadata.mpf && metadata.mpf->marked_by_apple) append(jfif, as_bytes("AMPF"));
  append_segment(header, kApp0, "JFIF\0"sv, jfif);
  append_segment(header, kApp1, kExifPrefix, metadata.exif);
  append_segment(header, kApp1, kXmpPrefix, metadata.xmp);
  constexpr std::size_t kPartBytes = kMostSegmentBytes - kProfilePrefix.size() - 2;
  const Bytes profile = metadata.gray_profile;
  const std::size_t parts = (profile.size() + kPartBytes - 1) / kPartBytes;
  for (std::size_t part = 0; part < parts && parts < 256; ++part) {
    const Bytes rest = profile.subspan(part * kPartBytes);
    append_segment(
        header, kApp2,
        std::string(kProfilePrefix) + static_cast<char>(part + 1) + static_cast<char>(parts),
        rest.first(std::min(rest.size(), kPartBytes)));
  }
  for (const Annotation& annotation : metadata.annotations) {
    if (annotation.format == kFormat) append(header, annotation.bytes);
  }
  if (metadata.mpf) append(header, metadata.mpf->segment);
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
