#include "io/image/embedded.hpp"

#include <optional>

#include "io/formats/jpeg/markers.hpp"
#include "io/formats/png/chunks.hpp"

namespace grayhound::io {
namespace {

struct FoundPicture {
  std::size_t size = 0;
  std::uint64_t pixels = 0;
  bool has_colour = false;
  bool is_whole = false;
};

/// The offset of the first marker from `at` on that does not belong inside a scan.
std::size_t end_of_scan(Bytes data, std::size_t at) {
  for (; (at = as_text(data).find('\xff', at)) < data.size() - 1; ++at) {
    const int marker = data[at + 1];
    if (marker != 0 && marker != 0xff && marker / 8 != jpeg::kRst0 / 8) return at;
  }
  return data.size();
}

/// Nothing unless a chain of segments leads from the start marker through a frame to a scan.
std::optional<FoundPicture> jpeg_at(Bytes data) {
  constexpr int kMostSegments = 256;
  FoundPicture found;
  std::size_t at = 2;
  for (int count = 0; count < kMostSegments && at + 4 <= data.size() && data[at] == 0xff; ++count) {
    const int marker = data[at + 1];
    if (marker == 0xff) {
      ++at;
      continue;
    }
    if (marker < jpeg::kSof0 || (marker >= jpeg::kRst0 && marker < jpeg::kSos)) break;
    const Bytes segment = data.subspan(at);
    at += 2 + number_at(segment, 2, 2, Endian::big);
    if (marker <= jpeg::kSof3 && segment.size() >= 10) {
      found.pixels = std::uint64_t{number_at(segment, 5, 2, Endian::big)} *
                     number_at(segment, 7, 2, Endian::big);
      found.has_colour = segment[9] >= 3;
    }
    if (marker == jpeg::kSos && found.pixels > 0) found.size = at = end_of_scan(data, at);
  }
  if (found.size == 0) return std::nullopt;
  found.is_whole = has_at(data, at, "\xff\xd9");
  if (found.is_whole) found.size = at + 2;
  return found;
}

std::optional<FoundPicture> png_at(Bytes data) {
  constexpr std::size_t kColourType = 25, kChunkFrameBytes = 12;
  if (!has_at(data, 12, "IHDR") || data.size() <= kColourType) return std::nullopt;
  FoundPicture found{.size = png::kSignature.size(),
                     .pixels = std::uint64_t{number_at(data, 16, 4, Endian::big)} *
                               number_at(data, 20, 4, Endian::big),
                     .has_colour = (data[kColourType] & 2U) != 0};
  while (!found.is_whole && found.size + kChunkFrameBytes <= data.size()) {
    found.is_whole = has_at(data, found.size + 4, "IEND");
    found.size += kChunkFrameBytes + number_at(data, found.size, 4, Endian::big);
  }
  found.size = std::min(found.size, data.size());
  return found;
}

}  // namespace

std::vector<EmbeddedPicture> colour_pictures_in(Bytes data) {
  std::vector<EmbeddedPicture> pictures;
  // Minolta and Sony overwrite the first byte of a preview, so the search begins with the second.
  const auto search = [&](std::string_view from_second_byte, const auto& picture_at) {
    for (std::size_t at = 1; (at = as_text(data).find(from_second_byte, at)) < data.size(); ++at) {
      const std::optional<FoundPicture> found = picture_at(data.subspan(at - 1));
      if (!found) continue;
      if (found->has_colour)
        pictures.push_back({{at - 1, found->size}, found->pixels, found->is_whole});
      at += found->size - 1;
    }
  };
  search("\xd8\xff", jpeg_at);
  search(png::kSignature.substr(1), png_at);
  std::ranges::sort(pictures, {}, &EmbeddedPicture::place);
  return pictures;
}

}  // namespace grayhound::io
