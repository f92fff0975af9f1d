#include "engine/run/chunks.hpp"

namespace grayhound::engine {

Chunks chunks_of(io::ArrayReader& array, io::Input& input) {
  Chunks chunks;
  chunks.item_bytes = size_of(array.type());
  chunks.read = [&](std::byte* to, std::size_t count) { return array.read(to, count); };
  if (!array.seekable()) return chunks;
  chunks.items = array.elements();
  chunks.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
    array.read_at(first, to, count);
  };
  chunks.granule = array.block_elements();
  if (chunks.granule > 1)
    chunks.block_start = [&](std::uint64_t item) { return array.block_start(item); };
  chunks.mapped = array.mapped();
  if (!chunks.mapped.empty()) chunks.mapping = input.mapping();
  return chunks;
}

Chunks chunks_of(io::ImageReader& image, std::optional<std::uint64_t> frames, bool whole_rows) {
  const io::ImageInfo& info = image.info();
  Chunks chunks;
  chunks.item_bytes = info.pixel_bytes();
  if (frames) chunks.items = info.pixels() * *frames;
  if (whole_rows || !info.streams) chunks.granule = info.width;
  chunks.read = [&](std::byte* to, std::size_t count) { return image.read(to, count); };
  if (info.random_access) {
    chunks.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
      image.read_at(first, to, count);
    };
  }
  return chunks;
}

}  // namespace grayhound::engine
