// Each side of a mapping is a grid: the product of some indices along each axis. A box of the
// virtual array takes a box of the grid `to`, whose elements lie within a box of the grid `from`,
// and those within a box of the source. That box is read at once, so that each of its chunks is
// decoded once, and its elements are then copied to their places.
#include "io/containers/virtual_array.hpp"

#include <cstring>
#include <deque>
#include <mutex>
#include <set>

namespace grayhound::io {
namespace {

using Grid = std::vector<AxisIndices>;

/// Counts the indices that are less than `end`.
std::uint64_t count_below(const AxisIndices& indices, std::uint64_t end) {
  if (!indices.listed.empty())
    return std::ranges::lower_bound(indices.listed, end) - indices.listed.begin();
  const std::uint64_t room = end - std::min(end, indices.start);
  return std::min(indices.size, room / indices.stride * indices.block +
                                    std::min(room % indices.stride, indices.block));
}

/// Counts the indices from the one at `place` on that are known to be neighbours.
std::uint64_t run_at(const AxisIndices& indices, std::uint64_t place) {
  if (!indices.listed.empty()) return 1;
  if (indices.stride == indices.block) return indices.size - place;
  return std::min(indices.block - place % indices.block, indices.size - place);
}

Box whole_of(const Grid& grid) {
  Box whole{Shape(grid.size()), {}};
  for (const AxisIndices& indices : grid) whole.extent.push_back(indices.size);
  return whole;
}

/// Gives the part of a grid that lies within a box of its array.
Box part_within(const Grid& grid, const Box& box) {
  Box part = box;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    part.start[axis] = count_below(grid[axis], box.start[axis]);
    part.extent[axis] =
        count_below(grid[axis], box.start[axis] + box.extent[axis]) - part.start[axis];
  }
  return part;
}

/// Gives the least box of the array that holds a part of a grid.
Box bounds_of(const Grid& grid, const Box& part) {
  Box box = part;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    box.start[axis] = grid[axis][part.start[axis]];
    box.extent[axis] = grid[axis][part.start[axis] + part.extent[axis] - 1] + 1 - box.start[axis];
  }
  return box;
}

/// Gives a part of the grid `from` that holds what a part of the grid `to` takes.
Box source_part(const VirtualMapping& mapping, const Box& part) {
  const Grid &from = mapping.from, &to = mapping.to;
  Box taken = whole_of(from);
  // The last axes go in pairs for as long as their sizes agree.
  std::size_t from_rank = from.size(), to_rank = to.size();
  while (from_rank > 0 && to_rank > 0) {
    const std::uint64_t from_size = from[from_rank - 1].size, to_size = to[to_rank - 1].size;
    if (from_size == to_size) {
      taken.start[--from_rank] = part.start[--to_rank];
      taken.extent[from_rank] = part.extent[to_rank];
    } else if (from_size == 1) {
      --from_rank;
    } else if (to_size == 1) {
      --to_rank;
    } else {
      break;
    }
  }
  // The other axes are reshaped, so all that lies between the first and the last element is taken.
  std::uint64_t first = 0, last = 0, step = 1;
  for (std::size_t axis = 0; axis < to_rank; ++axis) {
    first = first * to[axis].size + part.start[axis];
    last = last * to[axis].size + part.start[axis] + part.extent[axis] - 1;
    step *= to[axis].size;
  }
  for (std::size_t axis = 0; axis < from_rank; ++axis) {
    step /= from[axis].size;
    taken.start[axis] = first / step;
    taken.extent[axis] = last / step - first / step + 1;
    if (taken.extent[axis] > 1) break;
    first %= step;
    last %= step;
  }
  return taken;
}

/// Where an element of a grid lies in the memory of a box, and how many follow it directly.
struct GridRun {
  std::uint64_t offset = 0, size = 1;

  /// `number` counts the elements of the whole grid in C order.
  GridRun(const Grid& grid, std::uint64_t number, const Box& box) {
    if (!grid.empty()) size = run_at(grid.back(), number % grid.back().size);
    std::uint64_t stride = 1;
    for (std::size_t axis = grid.size(); axis-- > 0;) {
      offset += (grid[axis][number % grid[axis].size] - box.start[axis]) * stride;
      number /= grid[axis].size;
      stride *= box.extent[axis];
    }
  }
};

/// Gives the number in the whole grid of an element of a part.
std::uint64_t number_in_grid(const Grid& grid, const Box& part, std::uint64_t number_in_part) {
  std::uint64_t number = 0, stride = 1;
  for (std::size_t axis = grid.size(); axis-- > 0;) {
    number += (part.start[axis] + number_in_part % part.extent[axis]) * stride;
    number_in_part /= part.extent[axis];
    stride *= grid[axis].size;
  }
  return number;
}

/// The array is read in the shape of its first source's chunks, so that few are decoded twice.
Shape chunk_of_virtual(const StoredArray& array) {
  if (array.mappings.empty()) return {};
  const auto& [source, from, to] = array.mappings.front();
  const Shape inner = source->is_virtual ? chunk_of_virtual(*source) : source->chunk;
  if (inner.empty()) return {};
  Shape chunk(to.size(), 1);
  std::size_t paired = from.size();
  for (std::size_t axis = to.size(); axis-- > 0;) {
    while (paired > 0 && from[paired - 1].size == 1) --paired;
    if (paired > 0 && to[axis].size > 1) chunk[axis] = std::min(inner[--paired], to[axis].size);
  }
  return chunk;
}

/// Finds the mappings that may reach into a box, without a pass over them all.
class MappingIndex {
 public:
  explicit MappingIndex(const StoredArray& array) {
    std::size_t most_starts = 0;
    for (std::size_t axis = 0; axis < array.header.shape.size(); ++axis) {
      std::set<std::uint64_t> starts;
      for (const VirtualMapping& mapping : array.mappings) starts.insert(mapping.to[axis][0]);
      if (starts.size() > most_starts) axis_ = axis;
      most_starts = std::max(most_starts, starts.size());
    }
    for (const VirtualMapping& mapping : array.mappings) {
      const AxisIndices indices = mapping.to.empty() ? AxisIndices{.size = 1} : mapping.to[axis_];
      spans_.push_back({indices[0], indices[indices.size - 1] + 1, spans_.size()});
    }
    std::ranges::sort(spans_, {}, &Span::start);
    for (std::size_t i = 1; i < spans_.size(); ++i)
      spans_[i].reach = std::max(spans_[i].reach, spans_[i - 1].reach);
  }

  /// They come in the array's order, because a later mapping replaces an earlier one.
  [[nodiscard]] std::vector<std::size_t> near(const Box& box) const {
    const std::uint64_t start = box.start.empty() ? 0 : box.start[axis_];
    const std::uint64_t end = box.start.empty() ? 1 : start + box.extent[axis_];
    std::vector<std::size_t> found;
    auto span = std::ranges::upper_bound(spans_, start, {}, &Span::reach);
    for (; span != spans_.end() && span->start < end; ++span) found.push_back(span->mapping);
    std::ranges::sort(found);
    return found;
  }

 private:
  struct Span {
    std::uint64_t start;
    std::uint64_t reach;  ///< The furthest end of this span and of those before it.
    std::size_t mapping;
  };

  std::size_t axis_ = 0;
  std::vector<Span> spans_;
};

class VirtualArray final : public ChunkedArray {
 public:
  VirtualArray(std::shared_ptr<const StoredArray> array, const ArrayHeader& header, ByteVector fill,
               OpenSource open_source)
      : ChunkedArray(header, chunk_of_virtual(*array)),
        array_(std::move(array)),
        fill_(std::move(fill)),
        open_source_(std::move(open_source)),
        index_(*array_) {}

  /// This is an estimate: the box of a source, and the three copies of a chunk that decoding holds.
  [[nodiscard]] std::uint64_t working_bytes() const override {
    return 4 * volume_of(block_shape()) * element_bytes();
  }

 private:
  // Each open source holds a file, and there may be many thousands.
  static constexpr std::size_t kMostOpenSources = 16;
  // A mapping with wide strides takes little of its source's box, which is then read in parts.
  static constexpr std::uint64_t kMostSparseBytes = std::uint64_t{16} << 20U;

  void read_in_block(const Box& box, std::uint8_t* to) const override {
    const std::size_t bytes = box.elements() * element_bytes();
    std::ranges::copy(fill_, to);
    for (std::size_t done = fill_.size(); done < bytes; done *= 2)
      std::memcpy(to + done, to, std::min(done, bytes - done));
    for (const std::size_t index : index_.near(box)) {
      const VirtualMapping& mapping = array_->mappings[index];
      const Box part = part_within(mapping.to, box);
      if (part.elements() > 0) read_part(mapping, part, box, to);
    }
  }

  /// Writes a part of the grid `to` into the memory of `box`.
  void read_part(const VirtualMapping& mapping, Box part, const Box& box, std::uint8_t* to) const {
    const Box source_box = bounds_of(mapping.from, source_part(mapping, part));
    const std::uint64_t count = part.elements(), size = element_bytes();
    if (source_box.elements() == count && box.elements() == count)
      return source_of(mapping)->read_box(source_box, to);
    if (source_box.elements() > std::max(2 * count, kMostSparseBytes / size)) {
      std::size_t axis = 0;
      while (part.extent[axis] == 1) ++axis;
      const std::uint64_t extent = part.extent[axis];
      part.extent[axis] = extent / 2;
      read_part(mapping, part, box, to);
      part.start[axis] += extent / 2;
      part.extent[axis] = extent - extent / 2;
      return read_part(mapping, part, box, to);
    }
    Buffer memory;
    auto* const elements = memory.reserve<std::uint8_t>(source_box.elements() * size);
    source_of(mapping)->read_box(source_box, elements);
    const std::uint64_t row = part.extent.empty() ? 1 : part.extent.back();
    for (std::uint64_t done = 0; done < count;) {
      const std::uint64_t number = number_in_grid(mapping.to, part, done);
      const GridRun source(mapping.from, number, source_box), target(mapping.to, number, box);
      const std::uint64_t run = std::min({source.size, target.size, row - done % row});
      std::memcpy(to + target.offset * size, elements + source.offset * size, run * size);
      done += run;
    }
  }

  [[nodiscard]] bool has_written(std::uint64_t chunks) const override {
    std::uint64_t covered = 0;
    for (const VirtualMapping& mapping : array_->mappings) {
      source_of(mapping)->require_written(bounds_of(mapping.from, whole_of(mapping.from)));
      covered += divide_up(whole_of(mapping.to).elements(), volume_of(chunk_shape()));
      if (covered >= chunks) return true;
    }
    return false;
  }

  std::shared_ptr<const ChunkedArray> source_of(const VirtualMapping& mapping) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [stored, opened] : open_) {
      if (stored == mapping.source.get()) return opened;
    }
    if (open_.size() == kMostOpenSources) open_.pop_back();
    return open_.emplace_front(mapping.source.get(), open_source_(mapping.source)).second;
  }

  std::shared_ptr<const StoredArray> array_;
  ByteVector fill_;
  OpenSource open_source_;
  MappingIndex index_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<const StoredArray*, std::shared_ptr<const ChunkedArray>>> open_;
};

}  // namespace

std::unique_ptr<ChunkedArray> open_virtual_array(std::shared_ptr<const StoredArray> array,
                                                 const ArrayHeader& header, ByteVector fill,
                                                 OpenSource open_source) {
  return std::make_unique<VirtualArray>(std::move(array), header, std::move(fill),
                                        std::move(open_source));
}

}  // namespace grayhound::io
