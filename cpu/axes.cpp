// A tile is read a block at a time. Each block is copied to a buffer in L1, in which the elements
// of a result are neighbours whatever their strides were, and a RunningSums takes them from there.
// Its loops are plain ones, which the compiler vectorises for each target.
#include "cpu/axes.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/dispatch.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/axes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

template <class Result>
[[gnu::flatten]] void add_values(typename Result::Values values, Result& result) {
  constexpr std::size_t kMost = decltype(result.sums.window)::kMostAtOnce;
  for (std::size_t done = 0; done < values.size(); done += kMost) {
    const std::size_t count = std::min(kMost, values.size() - done);
    result.sums.add(values.subspan(done, count), count, result.spill, LoneThread{});
  }
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {
namespace {

// A block has this many elements of each result.
constexpr std::size_t kBlockPixels = 256;
// This many neighbouring results are copied together, so that each cache line is read once.
constexpr std::size_t kStrip = 16;
// The padding keeps a strip's results from competing for the same sets of the cache.
constexpr std::size_t kBlockStride = kBlockPixels + 16;
constexpr std::size_t kCacheLine = 64;
// Rows are fetched this many bytes ahead, so that they arrive while earlier blocks are added.
constexpr std::size_t kRowLead = 2048;

template <class Value, bool Squares>
struct Result {
  using Values = std::span<Value>;

  RunningSums<Value, Squares> sums;
  Spill<Value, Squares> spill;

  void clear() {
    sums = {};
    spill.used = false;
  }
};

/// Copies four pixels of four neighbouring results, whose elements have four bytes.
void transpose_four(const std::byte* from, std::ptrdiff_t step, float* to) {
  using Four = float __attribute__((vector_size(16)));
  Four pixels[4];
  for (int i = 0; i < 4; ++i) std::memcpy(&pixels[i], from + i * step, sizeof(Four));
  const Four pairs[] = {__builtin_shufflevector(pixels[0], pixels[1], 0, 4, 1, 5),
                        __builtin_shufflevector(pixels[2], pixels[3], 0, 4, 1, 5),
                        __builtin_shufflevector(pixels[0], pixels[1], 2, 6, 3, 7),
                        __builtin_shufflevector(pixels[2], pixels[3], 2, 6, 3, 7)};
  const Four results[] = {__builtin_shufflevector(pairs[0], pairs[1], 0, 1, 4, 5),
                          __builtin_shufflevector(pairs[0], pairs[1], 2, 3, 6, 7),
                          __builtin_shufflevector(pairs[2], pairs[3], 0, 1, 4, 5),
                          __builtin_shufflevector(pairs[2], pairs[3], 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * kBlockStride, &results[i], sizeof(Four));
}

/// Copies the pixels from `first` to `end` of the results that start at `starts`.
template <class T>
void copy_block(const IndexSpace& pixels, std::span<const std::byte* const> starts,
                std::size_t first, std::size_t end, Addend<T>* to) {
  const std::ptrdiff_t step = pixels.inner().stride;
  const bool whole_strip =
      starts.size() == kStrip && std::ranges::adjacent_find(starts, [](auto* left, auto* right) {
                                   return right != left + sizeof(T);
                                 }) == starts.end();
  pixels.for_each_run(first, end, [&](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
    Addend<T>* const out = to + (index - first);
    if (whole_strip) {
      const std::byte* from = starts[0] + offset;
      std::size_t i = 0;
      if constexpr (std::is_same_v<T, float>) {
        for (; i + 4 <= count; i += 4, from += 4 * step) {
          for (std::size_t j = 0; j < kStrip; j += 4)
            transpose_four(from + j * sizeof(T), step, out + j * kBlockStride + i);
        }
      }
      for (; i < count; ++i, from += step) {
        for (std::size_t j = 0; j < kStrip; ++j)
          out[j * kBlockStride + i] = load_addend<T>(from + j * sizeof(T));
      }
      return;
    }
    for (std::size_t j = 0; j < starts.size(); ++j) {
      const std::byte* const from = starts[j] + offset;
      Addend<T>* const row = out + j * kBlockStride;
      if (step == sizeof(T)) {
        for (std::size_t i = 0; i < count * sizeof(T); i += kCacheLine)
          __builtin_prefetch(from + kRowLead + i, 0, 2);
        for (std::size_t i = 0; i < count; ++i) row[i] = load_addend<T>(from + i * sizeof(T));
      } else {
        for (std::size_t i = 0; i < count; ++i)
          row[i] = load_addend<T>(from + static_cast<std::ptrdiff_t>(i) * step);
      }
    }
  });
}

/// Calls `finish(place, result)` for each result of the tile.
template <class Value, bool Squares>
void read_tile(const AxisWalk& walk, Tile tile, const auto& finish) {
  using Own = Result<Value, Squares>;
  const auto add = GRAYHOUND_DISPATCH(add_values<Own>);
  // Rows are read one after the other. Columns are read side by side, to use whole pages of memory.
  const std::size_t width =
      walk.neighbours() == 1 ? 1 : std::min(kMostTileColumns, tile.end - tile.first);
  std::vector<Own> results(width);
  std::vector<const std::byte*> starts(width);
  alignas(64) std::array<Value, kStrip * kBlockStride> block;
  for (std::size_t first = tile.first; first < tile.end; first += width) {
    const std::size_t count = std::min(width, tile.end - first);
    for (std::size_t i = 0; i < count; ++i) {
      results[i].clear();
      starts[i] = walk.data + walk.results.offset_of(first + i);
    }
    for (std::size_t pixel = tile.first_pixel; pixel < tile.end_pixel; pixel += kBlockPixels) {
      const std::size_t end = std::min(pixel + kBlockPixels, tile.end_pixel);
      const bool full = (end - tile.first_pixel) % Window<Value, Squares>::kMostHeld == 0;
      for (std::size_t strip = 0; strip < count; strip += kStrip) {
        const auto strip_starts = std::span(starts).subspan(strip, std::min(kStrip, count - strip));
        visit_stored_type<Value>(walk, [&]<class T>(T) {
          copy_block<T>(walk.pixels, strip_starts, pixel, end, block.data());
        });
        for (std::size_t i = 0; i < strip_starts.size(); ++i) {
          Own& result = results[strip + i];
          add({&block[i * kBlockStride], end - pixel}, result);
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

template <class Value, bool Squares>
void add_to_total(Result<Value, Squares>& result, std::int64_t elements, Moments& total) {
  auto& spill = result.spill;
  spill.add(result.sums.window);
  const Survey<Value>& survey = result.sums.survey;
  for (int i = 0; i < spill.kLimbs; ++i)
    total.sum.limbs[spill.kFirstLimb + i] += spill.limbs.sum[i];
  total.sum.carry();
  total.sum.count += elements;
  total.sum.nans += survey.nans;
  total.sum.positive_infinities += survey.positive_infinities;
  total.sum.negative_infinities += survey.negative_infinities;
  if constexpr (Squares) {
    for (int i = 0; i < 2 * spill.kLimbs; ++i)
      total.squares.limbs[2 * spill.kFirstLimb + i] += spill.limbs.squares[i];
    total.squares.carry();
    if (survey.least <= survey.greatest)
      total.include(value_of_key<Value>(survey.least), value_of_key<Value>(survey.greatest));
  }
}

/// Where a tile's results go: to `out` if that is set, and else to `totals`.
void finish_tile(const AxisWalk& walk, Tile tile, bool squares, const Figures* out,
                 std::span<Moments> totals) {
  const auto elements = static_cast<std::int64_t>(tile.end_pixel - tile.first_pixel);
  visit_tile(walk, tile, squares, [&](std::size_t place, auto& result) {
    if (out == nullptr) return add_to_total(result, elements, totals[place - tile.first]);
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
