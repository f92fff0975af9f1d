#include <algorithm>
#include <cctype>
#include <cstring>

#include "io/formats/png/parts.hpp"
#include "io/packed_streams.hpp"

// Describes a PNG for the GPU. Our reader and libpng each forgive some flaws, so a file that has
// any is left to them.
namespace grayhound::io::png {
namespace {

// These are the places of IHDR's fields in the file.
constexpr std::size_t kDepthAt = 24, kColourTypeAt = 25, kInterlacingAt = 28;
constexpr std::uint8_t kGrayType = 0, kPaletteType = 3;

/// Gives nothing unless there is one palette, and at most one list of its alphas after that.
std::optional<std::vector<std::uint32_t>> read_palette(Bytes file, const Header& header) {
  std::vector<std::uint32_t> palette;
  bool has_alphas = false;
  for (std::size_t offset = kSignature.size(); offset < header.first_data;) {
    const Chunk chunk = chunk_at(file, offset);
    offset = chunk.end;
    const Bytes data = chunk.data;
    if (!chunk.is_intact() ||
        !std::ranges::all_of(as_bytes(chunk.name), [](int c) { return std::isalpha(c) != 0; }))
      return std::nullopt;
    if (chunk.name == "PLTE") {
      if (!palette.empty() || data.empty() || data.size() % 3 != 0 ||
          data.size() / 3 > 1U << file[kDepthAt])
        return std::nullopt;
      for (std::size_t at = 0; at < data.size(); at += 3)
        palette.push_back(number_at(data, at, 3, Endian::little) | 0xff000000U);
    } else if (chunk.name == "tRNS") {
      if (std::exchange(has_alphas, true) || data.empty() || data.size() > palette.size())
        return std::nullopt;
      for (std::size_t i = 0; i < data.size(); ++i)
        palette[i] = (palette[i] & 0xffffffU) | std::uint32_t{data[i]} << 24U;
    }
  }
  return palette.empty() ? std::nullopt : std::optional(palette);
}

/// Moves the data of the run of IDAT chunks together, and gives its size.
std::size_t join_pixel_data(Bytes file, std::size_t offset, std::uint8_t* to) {
  std::size_t size = 0;
  while (pixel_data_at(file, offset)) {
    const Chunk chunk = chunk_at(file, offset);
    chunk.require_intact();
    std::memmove(to + size, chunk.data.data(), chunk.data.size());
    size += chunk.data.size();
    offset = chunk.end;
  }
  return size;
}

}  // namespace

bool suits_gpu(Input& input) {
  const Bytes head = input.peek(kInterlacingAt + 1);
  return head.size() > kInterlacingAt && has_at(head, 12, "IHDR") && head[kInterlacingAt] == 0 &&
         (head[kColourTypeAt] != kGrayType || head[kDepthAt] >= 8);
}

std::optional<IndexedImage> read_index(Input& input, std::uint8_t* data,
                                       const ReadOptions& options) {
  const Bytes file = input.contents();
  Header header = read_header(file, options.stored);
  const ImageInfo& info = header.info;
  if (header.cgbi || header.interlaced || header.first_control != 0 || info.pages > 1 ||
      info.width > RasterShape::kLongestSide)
    return std::nullopt;
  RasterIndex index;
  RasterShape& shape = index.shape;
  shape.piece_width = shape.width = info.width;
  shape.piece_rows = shape.height = info.height;
  shape.channels = info.channels;
  shape.sample_bytes = size_of(info.type);
  shape.is_big_endian = true;
  shape.predictor = RasterShape::Predictor::png_filters;
  if (!header.plain) {
    if (file[kColourTypeAt] != kPaletteType || options.stored) return std::nullopt;
    auto palette = read_palette(file, header);
    if (!palette) return std::nullopt;
    index.palette = std::move(*palette);
    shape.index_bits = file[kDepthAt];
  }
  index.data_bytes = join_pixel_data(file, header.first_data, data);
  const auto stream =
      zlib_stream({data, index.data_bytes}, 0, info.height * (shape.piece_row_bytes() + 1));
  if (!stream) return std::nullopt;
  index.streams = {*stream};
  return IndexedImage{std::move(header.info), std::move(index)};
}

}  // namespace grayhound::io::png
