// Inputs reach the kernels as blocks. A Geometry says how an input's axes are stored, a Region says
// which of its items are wanted, and run_blocks() reads those as small arrays without gaps.
#pragma once

#include "core/table.hpp"
#include "engine/decoder.hpp"
#include "engine/run/chunks.hpp"
#include "engine/slice.hpp"

namespace grayhound::engine {

/// The items of a geometry that are to be read, in their stored order.
class Region {
 public:
  /// There is a range for each of the user's axes. For a table, `entry_strides` has one too: the
  /// first item of the ranges belongs to `first_entry`, and each step along an axis adds its
  /// stride.
  Region(const Geometry& geometry, std::span<const Indices> ranges,
         std::span<const std::ptrdiff_t> entry_strides = {}, std::ptrdiff_t first_entry = 0);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool is_whole() const;

  /// Describes values for a table. `places` says which of the region's items they stand for.
  [[nodiscard]] Block block_of(const io::Box& places, DType type, Values values) const;

  /// Gets items without gaps, in C order, with their places in the region. Called on any thread.
  using Visit = std::function<void(Worker&, Backend&, Values items, const io::Box& places)>;

  /// Gets items that a GPU has inflated, in its memory and in any order.
  using VisitResident = std::function<void(Worker&, Values items)>;

  /// Does the owner's part of the reading, as run_chunks() does. Where the input can seek, it reads
  /// only the chunks that hold wanted items.
  Tally run_blocks(Worker& owner, Chunks chunks, const Visit& visit,
                   const VisitResident& visit_resident = {}) const;

 private:
  struct Span {
    std::uint64_t size;
    Indices range;  ///< Its step is positive.
    std::ptrdiff_t entry_stride;
  };

  class Grid;

  /// Gives `visit` the wanted items of a box of stored ones.
  void visit_box(const io::Box& box, const std::byte* data, std::size_t item_bytes, Worker& worker,
                 Backend& backend, const Visit& visit) const;
  /// Does so for some of the cells of a deflated array, with the help of a GPU.
  void inflate_cells(const Chunks& chunks, const Grid& grid, const Chunk& cells, Worker& worker,
                     Backend& backend, const Visit& visit,
                     const VisitResident& visit_resident) const;
  /// Gives the largest box of at most `most` items that begins at an item of the stored order.
  [[nodiscard]] io::Box box_at(std::uint64_t item, std::uint64_t most) const;

  std::vector<Span> spans_;
  std::ptrdiff_t first_entry_;
};

}  // namespace grayhound::engine
