#include "io/formats/jpeg/segment_previews.hpp"

#include "io/format.hpp"
#include "io/formats/jpeg/markers.hpp"
#include "io/formats/jpeg/segments.hpp"
#include "io/image/embedded.hpp"
#include "io/image/previews.hpp"

// A segment holds at most 64 KiB, so a preview often lies across several.
namespace grayhound::io::jpeg {
namespace {

constexpr std::size_t kSegmentDataAt = 4;

bool is_segment(const Annotation& part, Marker marker, std::string_view prefix) {
  return part.format == kJpeg.name && part.bytes[1] == marker &&
         has_at(part.bytes, kSegmentDataAt, prefix);
}

void rewrite_extended_xmp(Annotation& part, Bytes packet) {
  if (packet.empty()) return;
  const auto fields = std::span(part.bytes).subspan(kSegmentDataAt + kExtendedXmpPrefix.size());
  const auto data = fields.subspan(kXmpDataAt);
  std::ranges::copy(slice(packet, number_at(fields, kXmpOffsetAt, 4, Endian::big), data.size()),
                    data.begin());
}

/// For a second block of EXIF or XMP.
void rewrite_block(Annotation& part) {
  ByteVector block(part.bytes.begin() + kSegmentDataAt, part.bytes.end());
  erase_previews_by_content(block);
  part.bytes.clear();
  append_segment(part.bytes, kApp1, "", block);
}

void rewrite_photoshop(std::vector<Annotation>& parts) {
  const auto is_photoshop = [](const Annotation& part) {
    return is_segment(part, kApp13, kPhotoshopPrefix);
  };
  ByteVector resources;
  for (const Annotation& part : parts) {
    if (is_photoshop(part))
      append(resources, Bytes(part.bytes).subspan(kSegmentDataAt + kPhotoshopPrefix.size()));
  }
  erase_photoshop_previews(resources);
  // The resources only shrink, so they fit the segments that they came from.
  Bytes rest = resources;
  for (Annotation& part : parts) {
    if (!is_photoshop(part)) continue;
    const std::size_t size =
        std::min(rest.size(), part.bytes.size() - kSegmentDataAt - kPhotoshopPrefix.size());
    part.bytes.clear();
    append_segment(part.bytes, kApp13, kPhotoshopPrefix, rest.first(size));
    rest = rest.subspan(size);
  }
  std::erase_if(parts, [](const Annotation& part) { return part.bytes.empty(); });
}

/// A segment's share of a stream, after any header that each of the stream's segments repeats.
std::span<std::uint8_t> payload_of(Annotation& part) {
  using namespace std::string_view_literals;
  constexpr std::size_t kFlashPixHeaderBytes = 13, kJumbfHeaderBytes = 16;
  std::size_t header = kSegmentDataAt;
  if (has_at(part.bytes, kSegmentDataAt, "FPXR\0"sv)) header += kFlashPixHeaderBytes;
  if (is_segment(part, kApp11, "JP")) header += kJumbfHeaderBytes;
  return std::span(part.bytes).subspan(std::min(header, part.bytes.size()));
}

/// Makers keep previews in FlashPix streams, and bare in any of APP2 to APP5. C2PA keeps them in
/// APP11.
void erase_in_other_segments(std::vector<Annotation>& parts) {
  std::vector<Annotation*> segments;
  std::vector<std::uint64_t> ends;
  ByteVector joined;
  for (Annotation& part : parts) {
    // The photo that FLIR stores beside a thermal picture is no preview of that.
    if (part.format != kJpeg.name || is_segment(part, kApp1, "FLIR")) continue;
    segments.push_back(&part);
    append(joined, payload_of(part));
    ends.push_back(joined.size());
  }
  std::vector<Extent> places;
  for (auto [place, pixels, is_whole] : colour_pictures_in(joined)) {
    if (!is_whole) {
      // A header that we do not know may have interrupted it, so it takes the segments of its kind.
      auto last =
          static_cast<std::size_t>(std::ranges::upper_bound(ends, place.begin) - ends.begin());
      while (last + 1 < ends.size() && segments[last + 1]->bytes[1] == segments[last]->bytes[1])
        ++last;
      place.size = ends[last] - place.begin;
    }
    places.push_back(place);
  }
  fill_extents(joined, std::move(places), 0);
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto payload = payload_of(*segments[i]);
    std::copy_n(joined.data() + ends[i] - payload.size(), payload.size(), payload.begin());
  }
}

}  // namespace

void erase_segment_previews(Metadata& metadata) {
  for (Annotation& part : metadata.annotations) {
    if (is_segment(part, kApp1, kExtendedXmpPrefix)) {
      rewrite_extended_xmp(part, metadata.extended_xmp);
    } else if (is_segment(part, kApp1, "Exif") || is_segment(part, kApp1, "http")) {
      rewrite_block(part);
    }
  }
  rewrite_photoshop(metadata.annotations);
  erase_in_other_segments(metadata.annotations);
}

}  // namespace grayhound::io::jpeg
