// A tile is read a strip at a time (see strips.hpp). The loops of RunningSums are plain ones, which
// the compiler vectorises for each target.
#include "cpu/axes.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/dispatch.hpp"
#include "cpu/strips.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/axes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

template <class Sums>
[[gnu::flatten]] void add_values(typename Sums::Values values, Sums& sums,
                                 typename Sums::OwnSpill& spill) {
  constexpr std::size_t kMost = decltype(sums.window)::kMostAtOnce;
  for (std::size_t done = 0; done < values.size(); done += kMost) {
    const std::size_t count = std::min(kMost, values.size() - done);
    sums.add(values.subspan(done, count), count, spill, LoneThread{});
  }
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

template <class Value, bool Squares>
AddValues<Value, Squares>* value_adder() {
  using Sums = RunningSums<Value, Squares>;
  return GRAYHOUND_DISPATCH(add_values<Sums>);
}

template AddValues<float, true>* value_adder();
template AddValues<double, true>* value_adder();
template AddValues<std::int32_t, true>* value_adder();
template AddValues<std::int64_t, true>* value_adder();
template AddValues<std::uint64_t, true>* value_adder();

namespace {

template <class Value, bool Squares>
struct Result {
  RunningSums<Value, Squares> sums;
  Spill<Value, Squares> spill;

  void clear() {
    sums = {};
    spill.used = false;
  }
};

/// `row` is the part of the row of pixel 0 that is wanted of each row. Unless this function is
/// inlined, GCC finds that it has no effect, and drops the call.
[[gnu::always_inline]] inline void prefetch_rows(const IndexSpace& pixels,
                                                 std::span<const std::byte> row, std::size_t first,
                                                 std::size_t end) {
  for (std::size_t pixel = first; pixel < end; ++pixel) {
    const std::byte* const start = row.data() + pixels.offset_of(pixel);
    for (std::size_t i = 0; i < row.size(); i += kCacheLine) __builtin_prefetch(start + i, 0, 2);
    __builtin_prefetch(start + row.size() - 1, 0, 2);
  }
}

/// Calls `finish(place, result)` for each result of the tile.
template <class Value, bool Squares>
void read_tile(const AxisWalk& walk, Tile tile, const auto& finish) {
  using Own = Result<Value, Squares>;
  const auto add = value_adder<Value, Squares>();
  // Rows are read one after the other. Columns are read side by side, to use whole pages of memory.
  const std::size_t width =
      walk.neighbours() == 1 ? 1 : std::min(kMostTileColumns, tile.end - tile.first);
  std::vector<Own> results(width);
  std::vector<const std::byte*> starts(width);
  alignas(64) std::array<Value, kStrip * kStripStride> block;
  for (std::size_t first = tile.first; first < tile.end; first += width) {
    const std::size_t count = std::min(width, tile.end - first);
    for (std::size_t i = 0; i < count; ++i) {
      results[i].clear();
      starts[i] = walk.data + walk.results.offset_of(first + i);
    }
    // The hardware cannot follow hundreds of rows at once. So where the results are neighbours,
    // each one asks for a few rows of the next block, which then arrive while this block is added.
    const bool are_neighbours =
        count > 1 && starts[count - 1] == starts[0] + (count - 1) * size_of(walk.type);
    const std::size_t row_bytes = are_neighbours ? count * size_of(walk.type) : 0;
    const std::size_t rows_per_result = divide_up(kStripPixels, count);
    for (std::size_t pixel = tile.first_pixel; pixel < tile.end_pixel; pixel += kStripPixels) {
      const std::size_t end = std::min(pixel + kStripPixels, tile.end_pixel);
      const std::size_t last_ahead = std::min(end + kStripPixels, tile.end_pixel);
      const bool full = (end - tile.first_pixel) % Window<Value, Squares>::kMostHeld == 0;
      for (std::size_t strip = 0; strip < count; strip += kStrip) {
        const auto strip_starts = std::span(starts).subspan(strip, std::min(kStrip, count - strip));
        visit_stored_type<Value>(walk, [&]<class T>(T) {
          copy_strip<T>(walk.pixels, strip_starts, pixel, end, block.data());
        });
        for (std::size_t i = 0; i < strip_starts.size(); ++i) {
          Own& result = results[strip + i];
          const std::size_t ahead = end + (strip + i) * rows_per_result;
          if (row_bytes > 0 && ahead < last_ahead)
            prefetch_rows(walk.pixels, {starts[0], row_bytes}, ahead,
                          std::min(ahead + rows_per_result, last_ahead));
          add({&block[i * kStripStride], end - pixel}, result.sums, result.spill);
          if (full) result.sums.spill_window(result.spill);
        }
      }
    }
    for (std::size_t i = 0; i < count; ++i) finish(first + i, results[i]);
  }
}

void visit_tile(const AxisWalk& walk, Tile tile, bool squares, const auto& finish) {
  visit_addend(walk.type, [&]<class Value>(Value) {
    if (squares) return read_tile<Value, true>(walk, tile, finish);
    read_tile<Value, false>(walk, tile, finish);
  });
}

/// Where a tile's results go: to `out` if that is set, and else to `totals`.
void finish_tile(const AxisWalk& walk, Tile tile, bool squares, const Figures* out,
                 std::span<Moments> totals) {
  const auto elements = static_cast<std::int64_t>(tile.end_pixel - tile.first_pixel);
  visit_tile(walk, tile, squares, [&](std::size_t place, auto& result) {
    if (out == nullptr)
      return add_to_total(result.sums, result.spill, elements, totals[place - tile.first]);
    write_figures(result.sums.window, result.spill, result.sums.survey, elements, *out,
                  walk.indices.offset_of(place));
  });
}

}  // namespace

void write_tile_figures(const AxisWalk& walk, Tile tile, const Figures& out) {
  finish_tile(walk, tile, out.has_statistics(), &out, {});
}

void add_tile_moments(const AxisWalk& walk, Tile tile, bool squares, std::span<Moments> totals) {
  finish_tile(walk, tile, squares, nullptr, totals);
}

}  // namespace grayhound::cpu
#endif
