#include "engine/measure/region.hpp"

#include <algorithm>

#include "core/strided_copy.hpp"
#include "engine/measure/chunk_feeder.hpp"

namespace grayhound::engine {
namespace {

// A contiguous array is read in slabs of up to this size, which stay in a core's cache.
constexpr std::uint64_t kSlabBytes = std::uint64_t{512} << 10U;
// A worker that feeds a GPU takes about so much at a time, and then waits for its last load.
constexpr std::uint64_t kLeastFedBytes = std::uint64_t{8} << 20U,
                        kMostFedBytes = std::uint64_t{256} << 20U;

/// Gives the first place of an ascending range whose index is at least `index`.
std::uint64_t place_from(const Indices& range, std::uint64_t index) {
  if (index <= range.first) return 0;
  return std::min(range.count, divide_up<std::uint64_t>(index - range.first, range.step));
}

}  // namespace

Region::Region(const Geometry& geometry, std::span<const Indices> ranges,
               std::span<const std::ptrdiff_t> entry_strides, std::ptrdiff_t first_entry)
    : first_entry_(first_entry) {
  for (const Geometry::StoredAxis& stored : geometry.stored) {
    Indices range = ranges[stored.axis];
    std::ptrdiff_t stride = entry_strides.empty() ? 0 : entry_strides[stored.axis];
    if (stored.is_reversed) range = {stored.size - 1 - range.first, range.count, -range.step};
    if (range.step < 0) {
      first_entry_ += stride * static_cast<std::ptrdiff_t>(range.count - 1);
      stride = -stride;
      range = {range.at(range.count - 1), range.count, -range.step};
    }
    const std::uint64_t first = place_from(range, stored.offset);
    const std::uint64_t count = place_from(range, stored.offset + stored.size) - first;
    first_entry_ += stride * static_cast<std::ptrdiff_t>(first);
    spans_.push_back({stored.size, {range.at(first) - stored.offset, count, range.step}, stride});
  }
  // A single number is read as an array of one.
  if (spans_.empty()) spans_.push_back({1, {0, 1}, 0});
}

bool Region::empty() const {
  return std::ranges::any_of(spans_, [](const Span& span) { return span.range.count == 0; });
}

bool Region::is_whole() const {
  return std::ranges::all_of(spans_,
                             [](const Span& span) { return span.range.count == span.size; });
}

Block Region::block_of(const io::Box& places, DType type, Values values) const {
  struct Kept {
    IndexSpace::Axis memory;
    std::ptrdiff_t entry_stride;
  };
  Block block{type, {values.data, values.count * size_of(type)}};
  std::vector<Kept> kept;
  std::ptrdiff_t entry = first_entry_;
  auto stride = static_cast<std::ptrdiff_t>(block.memory.size());
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    const std::ptrdiff_t entry_stride = spans_[i].entry_stride;
    const auto size = static_cast<std::ptrdiff_t>(places.extent[i]);
    stride /= size;
    entry += entry_stride * static_cast<std::ptrdiff_t>(places.start[i]);
    if (entry_stride == 0 || size == 1) {
      block.pixels.append({places.extent[i], stride});
    } else if (entry_stride > 0) {
      kept.push_back({{places.extent[i], stride}, entry_stride});
    } else {
      entry += entry_stride * (size - 1);
      block.start += stride * (size - 1);
      kept.push_back({{places.extent[i], -stride}, -entry_stride});
    }
  }
  block.first_entry = entry;
  std::ranges::sort(kept, std::greater{}, &Kept::entry_stride);
  // The axes that follow each other both in the table and in memory make up the columns.
  for (IndexSpace::Axis& columns = block.columns; !kept.empty(); kept.pop_back()) {
    const auto width = static_cast<std::ptrdiff_t>(columns.size);
    const auto& [memory, entry_stride] = kept.back();
    if (entry_stride != width || (width > 1 && memory.stride != width * columns.stride)) break;
    columns = {columns.size * memory.size, width > 1 ? columns.stride : memory.stride};
  }
  for (const auto& [memory, entry_stride] : kept) {
    block.rows.append(memory);
    block.row_entries.append({memory.size, entry_stride});
  }
  return block;
}

void Region::visit_box(const io::Box& box, const std::byte* data, std::size_t item_bytes,
                       Worker& worker, Backend& backend, const Visit& visit) const {
  io::Box places;
  std::vector<CopyAxis> items;
  std::uint64_t stride = io::volume_of(box.extent) * item_bytes;
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    const Indices& range = spans_[i].range;
    const std::uint64_t first = place_from(range, box.start[i]);
    const std::uint64_t count = place_from(range, box.start[i] + box.extent[i]) - first;
    if (count == 0) return;
    places.start.push_back(first);
    places.extent.push_back(count);
    stride /= box.extent[i];
    data += (range.at(first) - box.start[i]) * stride;
    items.push_back({count, static_cast<std::int64_t>(stride * range.step)});
  }
  std::size_t bytes = item_bytes;
  bool has_gaps = false;
  for (std::size_t i = items.size(); i-- > 0; bytes *= items[i].count) {
    items[i].to_step = static_cast<std::int64_t>(bytes);
    has_gaps = has_gaps || (items[i].count > 1 && items[i].from_step != items[i].to_step);
  }
  if (has_gaps) {
    copy_strided(item_bytes, data, worker.sliced.reserve(bytes), items);
    data = worker.sliced.data();
  }
  visit(worker, backend, {data, bytes / item_bytes}, places);
}

io::Box Region::box_at(std::uint64_t item, std::uint64_t most) const {
  io::Box box{io::Shape(spans_.size()), io::Shape(spans_.size(), 1)};
  bool can_grow = true;
  for (std::size_t i = spans_.size(); i-- > 0;) {
    const std::uint64_t size = spans_[i].size;
    box.start[i] = item % size;
    item /= size;
    if (can_grow) box.extent[i] = std::min(most, size - box.start[i]);
    most /= size;
    can_grow = can_grow && box.extent[i] == size && most > 0;
  }
  return box;
}

/// Numbers those cells of a regular grid that hold items of a region.
class Region::Grid {
 public:
  /// The boxes have all of each axis from `first_whole` on.
  Grid(std::span<const Span> spans, io::Shape cell, std::size_t first_whole)
      : spans_(spans), cell_(std::move(cell)), first_whole_(first_whole) {
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const Indices& range = spans[i].range;
      // With a long step, some cells between the first and the last hold nothing.
      counts_.push_back(
          std::min(range.count, range.at(range.count - 1) / cell_[i] - range.first / cell_[i] + 1));
    }
  }

  [[nodiscard]] std::uint64_t size() const { return io::volume_of(counts_); }

  [[nodiscard]] std::uint64_t most_items() const {
    std::uint64_t items = 1;
    for (std::size_t i = 0; i < spans_.size(); ++i) {
      const Indices& range = spans_[i].range;
      items *= std::min(cell_[i],
                        i < first_whole_ ? (range.count - 1) * range.step + 1 : spans_[i].size);
    }
    return items;
  }

  /// Gives the part of a cell from its first wanted item to its last.
  [[nodiscard]] io::Box box(std::uint64_t number) const {
    io::Box box{io::Shape(spans_.size()), cell_};
    for (std::size_t i = first_whole_; i-- > 0; number /= counts_[i]) {
      const Indices& range = spans_[i].range;
      std::uint64_t first = number % counts_[i], end = first + 1;
      if (counts_[i] < range.count) {
        const std::uint64_t start = (range.first / cell_[i] + first) * cell_[i];
        first = place_from(range, start);
        end = place_from(range, start + cell_[i]);
      }
      box.start[i] = range.at(first);
      box.extent[i] = range.at(end - 1) + 1 - range.at(first);
    }
    return box;
  }

 private:
  std::span<const Span> spans_;
  io::Shape cell_, counts_;
  std::size_t first_whole_;
};

void Region::inflate_cells(const Chunks& chunks, const Grid& grid, const Chunk& cells,
                           Worker& worker, Backend& backend, const Visit& visit,
                           const VisitResident& visit_resident) const {
  ChunkFeeder::Receiver receiver;
  receiver.take = [&](const io::Box& box, const std::byte* data) {
    visit_box(box, data, chunks.item_bytes, worker, backend, visit);
  };
  receiver.read = [&, take = receiver.take](const io::Box& box) {
    std::byte* const data = backend.staging(box.elements() * chunks.item_bytes);
    chunks.read_box(box, data);
    take(box, data);
  };
  const bool has_steps =
      std::ranges::any_of(spans_, [](const Span& span) { return span.range.step > 1; });
  if (visit_resident && !has_steps)
    receiver.take_resident = [&](Values items) { visit_resident(worker, items); };
  ChunkFeeder feeder(*chunks.chunked, worker.runtime.accelerator.inflaters(), std::move(receiver));
  for (std::uint64_t i = 0; i < cells.count; ++i) {
    worker.runtime.stop_if_asked();
    feeder.add(grid.box(cells.first + i));
  }
  feeder.finish();
}

Tally Region::run_blocks(Worker& owner, Chunks chunks, const Visit& visit,
                         const VisitResident& visit_resident) const {
  const std::size_t item_bytes = chunks.item_bytes;
  if (!chunks.read_at || (is_whole() && !chunks.mapped.empty())) {
    chunks.compute = [&](Worker& worker, Backend& backend, const Chunk& chunk) {
      for (std::uint64_t done = 0; done < chunk.count;) {
        const io::Box box = box_at(chunk.first + done, chunk.count - done);
        visit_box(box, chunk.data + done * item_bytes, item_bytes, worker, backend, visit);
        done += io::volume_of(box.extent);
      }
      return nullptr;
    };
    return run_chunks(owner, chunks);
  }
  if (empty()) return {};

  std::size_t first_whole = spans_.size();
  io::Shape cell(spans_.size(), 1);
  if (chunks.chunked != nullptr) {
    cell = chunks.chunked->block_shape();
    io::Box bounds;
    for (const Span& span : spans_) {
      bounds.start.push_back(span.range.first);
      bounds.extent.push_back((span.range.count - 1) * span.range.step + 1);
    }
    chunks.chunked->require_written(bounds);
  } else {
    // A slab has all of the inner axes, so that it is one run of items.
    std::uint64_t room = std::max(kSlabBytes / item_bytes, chunks.granule);
    for (; first_whole > 1 && spans_[first_whole - 1].size <= room; --first_whole)
      room /= cell[first_whole - 1] = spans_[first_whole - 1].size;
    cell[first_whole - 1] = room;
    chunks.read_box = [this, &chunks](const io::Box& box, std::byte* to) {
      std::uint64_t first = 0;
      for (std::size_t i = 0; i < spans_.size(); ++i) first = first * spans_[i].size + box.start[i];
      chunks.read_at(first, to, io::volume_of(box.extent));
    };
  }
  // To run_chunks(), each cell is one item.
  const Grid grid(spans_, std::move(cell), first_whole);
  Chunks cells{.item_bytes = grid.most_items() * item_bytes,
               .items = grid.size(),
               .result_bytes = chunks.result_bytes};
  cells.read_at = [&](std::uint64_t first, std::byte* to, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
      chunks.read_box(grid.box(first + i), to + i * cells.item_bytes);
  };
  cells.compute = [&](Worker& worker, Backend& backend, const Chunk& chunk) {
    for (std::size_t i = 0; i < chunk.count; ++i) {
      visit_box(grid.box(chunk.first + i), chunk.data + i * cells.item_bytes, item_bytes, worker,
                backend, visit);
    }
    return nullptr;
  };
  const auto own_cells = divide_up<std::uint64_t>(grid.size(), owner.part.count);
  const auto try_on_cpu = [&] {
    Buffer memory;
    // The first cells of a grid are often empty.
    chunks.read_box(grid.box(grid.size() / 2), memory.reserve(cells.item_bytes));
    return static_cast<double>(cells.item_bytes);
  };
  if (chunks.chunked != nullptr && chunks.has_plain_chunks && ChunkFeeder::suits(*chunks.chunked) &&
      owner.runtime.accelerator.inflaters().offer_chunks(
          static_cast<double>(own_cells * cells.item_bytes), try_on_cpu)) {
    const std::uint64_t share = own_cells * cells.item_bytes / (2 * owner.runtime.threads);
    cells.computes_from_places = true;
    cells.most_items = divide_up<std::uint64_t>(std::clamp(share, kLeastFedBytes, kMostFedBytes),
                                                cells.item_bytes);
    cells.compute = [&](Worker& worker, Backend& backend, const Chunk& chunk) {
      inflate_cells(chunks, grid, chunk, worker, backend, visit, visit_resident);
      return nullptr;
    };
  }
  return run_chunks(owner, cells);
}

}  // namespace grayhound::engine
