#include "io/array/chunked.hpp"

#include <array>
#include <cstring>
#include <mutex>

#include "core/strided_copy.hpp"

namespace grayhound::io {
namespace {

using Extents = std::span<const std::uint64_t>;

constexpr std::uint64_t kLeastBlockBytes = std::uint64_t{256} << 10U;
// libhdf5 holds several kilobytes for each chunk of one read.
constexpr std::uint64_t kMostBlockChunks = 1024;
constexpr std::uint64_t kMostChunkBytes = std::uint64_t{4} << 30U;
constexpr std::uint64_t kMostUnwrittenBytes = std::uint64_t{64} << 30U;
constexpr std::uint64_t kMostUnwrittenChunks = 10'000'000;
constexpr std::uint64_t kLeastSlabBytes = std::uint64_t{1} << 20U;
constexpr std::uint64_t kMostSlabBytes = std::uint64_t{64} << 20U;

Shape clipped(Shape part, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    part[axis] = std::max<std::uint64_t>(std::min(part[axis], shape[axis]), 1);
  return part;
}

/// Joins about `count` cells, first along the last axis, because neighbours there are stored
/// together.
Shape grouped(Shape cell, const Shape& shape, std::uint64_t count) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::uint64_t taken =
        std::clamp<std::uint64_t>(divide_up(shape[axis], cell[axis]), 1, count);
    cell[axis] *= taken;
    count = divide_up(count, taken);
  }
  return clipped(std::move(cell), shape);
}

/// The bytes from one index of each axis to the next, for the `axis_order` of a ChunkCoding.
Shape byte_strides(const Shape& extent, std::size_t element,
                   std::span<const std::uint32_t> axis_order = {}) {
  Shape strides(extent.size());
  std::uint64_t stride = element;
  for (std::size_t place = extent.size(); place-- > 0;) {
    const std::size_t axis = axis_order.empty() ? place : axis_order[place];
    strides[axis] = stride;
    stride *= extent[axis];
  }
  return strides;
}

void copy_box(const std::uint8_t* from, const Shape& from_strides, std::uint8_t* to,
              const Shape& to_strides, const Shape& extent, std::size_t element) {
  std::vector<CopyAxis> axes(extent.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {extent[i], static_cast<std::int64_t>(from_strides[i]),
               static_cast<std::int64_t>(to_strides[i])};
  }
  copy_strided(element, from, to, axes);
}

/// Fills a box from its parts within the cells of a grid. `read_part` writes a part densely.
void assemble(const Box& box, const Shape& cell, std::size_t element, std::uint8_t* to,
              const std::function<void(const Box& part, std::uint8_t* to)>& read_part) {
  const Shape strides = byte_strides(box.extent, element);
  Buffer spare;
  for_each_part(box, cell, [&](const Box& part) {
    std::uint8_t* target = to;
    bool is_dense = true, has_rows = false;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      target += (part.start[axis] - box.start[axis]) * strides[axis];
      if (has_rows && part.extent[axis] != box.extent[axis]) is_dense = false;
      if (part.extent[axis] > 1) has_rows = true;
    }
    if (is_dense) return read_part(part, target);
    read_part(part, spare.reserve<std::uint8_t>(part.elements() * element));
    copy_box(spare.data<std::uint8_t>(), byte_strides(part.extent, element), target, strides,
             part.extent, element);
  });
}

class ChunkGrid final : public ChunkedArray {
 public:
  ChunkGrid(const ArrayHeader& header, const Shape& chunk, ChunkCoding coding,
            std::unique_ptr<ChunkSource> source)
      : ChunkedArray(header, chunk),
        coding_(std::move(coding)),
        source_(std::move(source)),
        chunk_bytes_(volume_of(chunk) * element_bytes()),
        strides_(byte_strides(chunk, element_bytes(), coding_.axis_order)),
        is_transposed_(strides_ != byte_strides(chunk, element_bytes())) {
    coding_.fill.resize(element_bytes());
  }

  /// The stored bytes, and the result of each step until the decoder's two buffers take turns.
  [[nodiscard]] std::uint64_t working_bytes() const override {
    return (1 + std::min<std::size_t>(coding_.codecs.size(), 2)) * chunk_bytes_;
  }

  [[nodiscard]] std::optional<std::uint32_t> deflated_shuffle() const override {
    return is_transposed_ ? std::nullopt : shuffle_before_deflate(coding_.codecs, element_bytes());
  }

  std::optional<DeflatedChunk> fetch_deflated(const Shape& element, Buffer& memory) const override {
    Shape index = element;
    for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] /= chunk_shape()[axis];
    const auto stored = source_->fetch(index, memory);
    if (!stored || stored->skipped_codecs != 0) return std::nullopt;
    const auto stream = deflated_stream(coding_.codecs, stored->bytes, chunk_bytes_);
    if (!stream) return std::nullopt;
    return DeflatedChunk{stored->bytes, *stream};
  }

 private:
  struct Workspace {
    Shape index;
    Buffer stored;
    ChunkDecoder decoder;
  };

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    return source_->has_written(chunks);
  }

  /// Workspaces are used again, because fresh memory costs a page fault for every 4 KiB.
  void read_in_block(const Box& box, std::uint8_t* to) const override {
    std::unique_ptr<Workspace> workspace;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      workspace = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!workspace) workspace = std::make_unique<Workspace>();
    assemble(box, chunk_shape(), element_bytes(), to,
             [&](const Box& part, std::uint8_t* place) { read_in_chunk(part, place, *workspace); });
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(workspace));
  }

  void read_in_chunk(const Box& part, std::uint8_t* to, Workspace& workspace) const {
    const Shape& chunk = chunk_shape();
    std::uint64_t offset = 0;
    workspace.index.resize(chunk.size());
    for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
      workspace.index[axis] = part.start[axis] / chunk[axis];
      offset += part.start[axis] % chunk[axis] * strides_[axis];
    }
    const auto stored = source_->fetch(workspace.index, workspace.stored);
    if (!stored) return fill(to, part.elements() * element_bytes());
    const bool is_direct = !is_transposed_ && part.extent == chunk;
    const Bytes elements =
        workspace.decoder.decode(coding_.codecs, stored->skipped_codecs, stored->bytes,
                                 chunk_bytes_, is_direct ? to : nullptr);
    if (is_direct) return;
    copy_box(&elements[offset], strides_, to, byte_strides(part.extent, element_bytes()),
             part.extent, element_bytes());
  }

  void fill(std::uint8_t* to, std::size_t bytes) const {
    std::ranges::copy(coding_.fill, to);
    for (std::size_t done = coding_.fill.size(); done < bytes; done *= 2)
      std::memcpy(to + done, to, std::min(done, bytes - done));
  }

  ChunkCoding coding_;
  std::unique_ptr<ChunkSource> source_;
  std::uint64_t chunk_bytes_;
  Shape strides_;
  bool is_transposed_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

/// A slab is a box that spans the last axes, so that slabs follow each other in C order. It cuts
/// through no block, unless it would grow too large.
Shape slab_of(const ChunkedArray& array) {
  Shape slab = array.shape();
  // To decode a larger block takes its memory anyway.
  const std::uint64_t most_bytes =
      std::max(kMostSlabBytes, volume_of(array.block_shape()) * array.element_bytes());
  for (std::size_t axis = 0; axis < slab.size(); ++axis) {
    const std::uint64_t row = volume_of(Extents(slab).subspan(axis + 1)) * array.element_bytes();
    const std::uint64_t step = array.block_shape()[axis];
    const std::uint64_t wanted = divide_up(divide_up(kLeastSlabBytes, row), step) * step;
    const std::uint64_t most = step > 1 ? most_bytes : 8 * kLeastSlabBytes;
    slab[axis] = std::clamp<std::uint64_t>(std::min(wanted, most / row), 1, slab[axis]);
    if (row <= most) break;
  }
  return slab;
}

/// The slabs of an array, one after another. Those at its far edges are smaller.
class SlabBytes final : public ByteSource {
 public:
  explicit SlabBytes(std::unique_ptr<ChunkedArray> array)
      : array_(std::move(array)),
        size_(volume_of(array_->shape()) * array_->element_bytes()),
        slab_(slab_of(*array_)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }
  [[nodiscard]] const ChunkedArray* chunked() const override { return array_.get(); }

  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    if (const std::scoped_lock lock(check_mutex_); !is_checked_) {
      array_->require_written({Shape(slab_.size()), array_->shape()});
      is_checked_ = true;
    }
    for (std::size_t done = 0, run = 0; done < size; done += run) {
      const Slab slab = slab_around(offset + done);
      const std::uint64_t within = offset + done - slab.offset;
      run = std::min<std::uint64_t>(size - done, slab.bytes - within);
      auto* const target = static_cast<std::uint8_t*>(to) + done;
      if (run == slab.bytes) {
        array_->read_box(slab.box, target);
      } else {
        const std::scoped_lock lock(cache_mutex_);
        std::copy_n(cached(slab) + within, run, target);
      }
    }
  }

 private:
  struct Slab {
    Box box;
    std::uint64_t offset = 0, bytes = 0;
  };

  struct Cached {
    std::optional<std::uint64_t> offset;
    Buffer bytes;
  };

  [[nodiscard]] Slab slab_around(std::uint64_t offset) const {
    const Shape& shape = array_->shape();
    Slab slab{.bytes = size_};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::uint64_t row = slab.bytes / shape[axis];
      const std::uint64_t start = (offset - slab.offset) / row / slab_[axis] * slab_[axis];
      slab.box.start.push_back(start);
      slab.box.extent.push_back(std::min(slab_[axis], shape[axis] - start));
      slab.offset += start * row;
      slab.bytes = row * slab.box.extent.back();
    }
    return slab;
  }

  /// Two are kept, because threads reach the end of a slab at slightly different times.
  const std::uint8_t* cached(const Slab& slab) const {
    if (cache_[0].offset != slab.offset) std::swap(cache_[0], cache_[1]);
    if (cache_[0].offset != slab.offset) {
      cache_[0].offset.reset();
      array_->read_box(slab.box, cache_[0].bytes.reserve(slab.bytes));
      cache_[0].offset = slab.offset;
    }
    return cache_[0].bytes.data<std::uint8_t>();
  }

  std::unique_ptr<ChunkedArray> array_;
  std::uint64_t size_;
  Shape slab_;
  mutable std::mutex check_mutex_, cache_mutex_;
  mutable bool is_checked_ = false;
  mutable std::array<Cached, 2> cache_;
};

}  // namespace

std::uint64_t Box::elements() const { return volume_of(extent); }

void for_each_part(const Box& box, const Shape& cell,
                   const std::function<void(const Box&)>& visit) {
  Box part = box;
  for (bool more = true; more;) {
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      part.extent[axis] = std::min(cell[axis] - part.start[axis] % cell[axis],
                                   box.start[axis] + box.extent[axis] - part.start[axis]);
    }
    visit(part);
    more = false;
    for (std::size_t axis = cell.size(); axis-- > 0 && !more;) {
      part.start[axis] += part.extent[axis];
      more = part.start[axis] < box.start[axis] + box.extent[axis];
      if (!more) part.start[axis] = box.start[axis];
    }
  }
}

ChunkedArray::ChunkedArray(const ArrayHeader& header, Shape chunk)
    : shape_(header.shape), chunk_(std::move(chunk)), element_bytes_(size_of(header.type)) {
  if (chunk_.empty())
    chunk_ = grouped(Shape(shape_.size(), 1), shape_, kLeastBlockBytes / element_bytes_);
  const Shape cell = clipped(chunk_, shape_);
  const std::uint64_t wanted = divide_up(kLeastBlockBytes, volume_of(cell) * element_bytes_);
  block_ = grouped(cell, shape_, std::min(wanted, kMostBlockChunks));
}

void ChunkedArray::read_box(const Box& box, void* to) const {
  if (box.elements() == 0) return;
  assemble(box, block_, element_bytes_, static_cast<std::uint8_t*>(to),
           [&](const Box& part, std::uint8_t* place) { read_in_block(part, place); });
}

void ChunkedArray::require_written(const Box& box) const {
  const std::uint64_t bytes = box.elements() * element_bytes_;
  if (bytes == 0) return;
  std::uint64_t chunks = 1, bytes_of_each = element_bytes_;
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
    chunks *= divide_up(box.start[axis] % chunk_[axis] + box.extent[axis], chunk_[axis]);
    bytes_of_each *= std::min(chunk_[axis], box.extent[axis]);
  }
  const std::uint64_t needed =
      std::max(divide_up(bytes - std::min(bytes, kMostUnwrittenBytes), bytes_of_each),
               chunks - std::min(chunks, kMostUnwrittenChunks));
  if (needed > 0 && !has_written(needed)) {
    throw FileError(
        "more than the limit of 64 GiB or 10,000,000 chunks of it were never written; give --slice "
        "for the part that holds data");
  }
}

std::unique_ptr<ChunkedArray> open_chunks(const ArrayHeader& header, const Shape& chunk,
                                          ChunkCoding coding, std::unique_ptr<ChunkSource> source) {
  const std::uint64_t bytes = checked_product(volume_of(chunk), size_of(header.type));
  if (bytes == 0) throw FileError("its chunks are empty");
  if (bytes > kMostChunkBytes) throw FileError("its chunks are larger than the limit of 4 GiB");
  return std::make_unique<ChunkGrid>(header, chunk, std::move(coding), std::move(source));
}

std::unique_ptr<ByteSource> in_c_order(std::unique_ptr<ChunkedArray> array) {
  return std::make_unique<SlabBytes>(std::move(array));
}

}  // namespace grayhound::io
