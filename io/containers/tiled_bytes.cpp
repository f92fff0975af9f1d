#include "io/containers/tiled_bytes.hpp"

#include <libdeflate.h>

#include <array>
#include <cstring>
#include <functional>
#include <numeric>

#include "core/handle.hpp"
#include "io/modules/store.hpp"

namespace grayhound::io {
namespace {

// A slab is a tile that spans the last axes, so that slabs follow each other in C order.
constexpr std::uint64_t kLeastSlabBytes = std::uint64_t{1} << 20U;
constexpr std::uint64_t kMostSlabBytes = std::uint64_t{64} << 20U;
// A call for each costs more than smaller chunks gain from many threads.
constexpr std::uint64_t kLeastChunkBytes = 2048;
// Each thread holds about three times this. Larger chunks are decoded one at a time.
constexpr std::uint64_t kMostSharedBytes = std::uint64_t{32} << 20U;

std::uint64_t product(std::span<const std::uint64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), std::uint64_t{1}, checked_product);
}

/// Cuts through no chunk, unless it would grow too large.
Shape slab_of(const StoredArray& array) {
  Shape slab = array.header.shape;
  for (std::size_t axis = 0; axis < slab.size(); ++axis) {
    const std::uint64_t row =
        product(std::span(slab).subspan(axis + 1)) * size_of(array.header.type);
    const std::uint64_t step = array.chunk.empty() ? 1 : array.chunk[axis];
    const std::uint64_t wanted = divide_up(divide_up(kLeastSlabBytes, row), step) * step;
    const std::uint64_t most = step > 1 ? kMostSlabBytes : 8 * kLeastSlabBytes;
    slab[axis] = std::clamp<std::uint64_t>(std::min(wanted, most / row), 1, slab[axis]);
    if (row <= most) break;
  }
  return slab;
}

/// HDF5's shuffle stores the first byte of every element, then the second, and so on.
template <std::size_t Size>
void unshuffle(const std::uint8_t* __restrict from, std::size_t count,
               std::uint8_t* __restrict to) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < Size; ++byte) to[i * Size + byte] = from[byte * count + i];
  }
}

/// Copies the corner of size `part` out of a block of size `whole`.
std::uint8_t* crop(const std::uint8_t* from, std::span<const std::uint64_t> whole,
                   std::span<const std::uint64_t> part, std::size_t element, std::uint8_t* to) {
  const std::uint64_t row = product(whole.subspan(1)) * element;
  if (std::ranges::equal(whole.subspan(1), part.subspan(1)))
    return std::copy_n(from, part[0] * row, to);
  for (std::uint64_t i = 0; i < part[0]; ++i)
    to = crop(from + i * row, whole.subspan(1), part.subspan(1), element, to);
  return to;
}

/// The tiles of an array, one after another. Those at its far edges are smaller.
class TiledBytes final : public ByteSource {
 public:
  TiledBytes(std::shared_ptr<module::StoreFile> file, const Member& member, bool any_order)
      : file_(std::move(file)),
        array_(member.array),
        size_(member.size),
        element_(size_of(array_->header.type)) {
    const Shape& chunk = array_->chunk;
    by_chunk_ = any_order && !chunk.empty() && product(chunk) * element_ >= kLeastChunkBytes;
    tile_ = by_chunk_ ? chunk : slab_of(*array_);
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

  [[nodiscard]] std::uint64_t block_bytes() const override {
    const std::uint64_t bytes = product(tile_) * element_;
    return by_chunk_ && bytes <= kMostSharedBytes ? bytes : 1;
  }

  [[nodiscard]] std::uint64_t block_start(std::uint64_t offset) const override {
    return offset < size_ ? tile_around(offset).offset : offset;
  }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    for (std::size_t done = 0, run = 0; done < size; done += run) {
      const Tile tile = tile_around(offset + done);
      const std::uint64_t within = offset + done - tile.offset;
      run = std::min<std::uint64_t>(size - done, tile.bytes - within);
      auto* const target = static_cast<std::uint8_t*>(to) + done;
      if (run == tile.bytes) {
        decode(tile, target);
      } else {
        const std::scoped_lock lock(mutex_);
        std::copy_n(cached(tile) + within, run, target);
      }
    }
  }

 private:
  struct Tile {
    Shape start, extent;
    std::uint64_t offset = 0, bytes = 0;
  };

  struct Cached {
    std::optional<std::uint64_t> offset;
    Buffer bytes;
  };

  [[nodiscard]] Tile tile_around(std::uint64_t offset) const {
    const Shape& shape = array_->header.shape;
    Tile tile{.bytes = size_};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::uint64_t row = tile.bytes / shape[axis];
      const std::uint64_t start = (offset - tile.offset) / row / tile_[axis] * tile_[axis];
      tile.start.push_back(start);
      tile.extent.push_back(std::min(tile_[axis], shape[axis] - start));
      tile.offset += start * row;
      tile.bytes = row * tile.extent.back();
    }
    return tile;
  }

  /// Two are kept, because threads reach the end of a tile at slightly different times.
  const std::uint8_t* cached(const Tile& tile) const {
    if (cache_[0].offset != tile.offset) std::swap(cache_[0], cache_[1]);
    if (cache_[0].offset != tile.offset) {
      cache_[0].offset.reset();
      decode(tile, cache_[0].bytes.reserve<std::uint8_t>(tile.bytes));
      cache_[0].offset = tile.offset;
    }
    return cache_[0].bytes.data<std::uint8_t>();
  }

  void decode(const Tile& tile, std::uint8_t* to) const {
    if (!by_chunk_ || !array_->filters_are_known || !decode_chunk(tile, to))
      file_->read_box(array_->key, tile.start, tile.extent, to);
  }

  /// Undoes the filters outside the library, which would let only one thread do it.
  bool decode_chunk(const Tile& tile, std::uint8_t* to) const {
    thread_local Buffer stored, inflated;
    const std::size_t bytes = product(tile_) * element_;
    if (bytes > kMostSharedBytes) return false;
    const std::size_t room = bytes + bytes / 64 + 1024;
    auto* data = stored.reserve<std::uint8_t>(room);
    auto* spare = inflated.reserve<std::uint8_t>(bytes);
    std::size_t size = file_->read_chunk(array_->key, tile.start, data, room);
    if (size == 0) return false;
    const bool is_whole = tile.bytes == bytes;
    if (array_->deflated) {
      thread_local const Handle<libdeflate_decompressor*, libdeflate_free_decompressor> inflater(
          libdeflate_alloc_decompressor());
      if (!inflater) throw std::bad_alloc();
      if (libdeflate_zlib_decompress(inflater.get(), data, size, spare, bytes, &size) !=
          LIBDEFLATE_SUCCESS)
        size = 0;
      std::swap(data, spare);
    }
    if (size != bytes) throw FileError("a chunk of its data is damaged");
    if (array_->shuffled) {
      visit_dtype(array_->header.type, [&]<class T>(T) {
        unshuffle<sizeof(T)>(data, bytes / sizeof(T), is_whole ? to : spare);
      });
      if (is_whole) return true;
      data = spare;
    }
    crop(data, tile_, tile.extent, element_, to);
    return true;
  }

  std::shared_ptr<module::StoreFile> file_;
  std::shared_ptr<const StoredArray> array_;
  std::uint64_t size_;
  std::size_t element_;
  bool by_chunk_;
  Shape tile_;
  mutable std::mutex mutex_;
  mutable std::array<Cached, 2> cache_;
};

}  // namespace

std::unique_ptr<ByteSource> open_stored_array(module::Library library, ContainerFile& file,
                                              const Member& member, const ReadOptions& options) {
  const StoredArray& array = *member.array;
  if (member.size == 0) return memory_bytes({});
  if (array.has_checksum && !options.header_only)
    module::StoreFile::of(library, file)->verify(array.key);
  if (!array.read_by_library) return file.seekable_slice(member.offset, member.size);
  return std::make_unique<TiledBytes>(module::StoreFile::of(library, file), member,
                                      options.any_order);
}

}  // namespace grayhound::io
