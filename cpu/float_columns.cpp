// Adds up the columns of a tall matrix of floats without transposing it. Each lane of a vector
// takes one column. Plain sums need only lane_sums.hpp. Where the exponents of a column's block lie
// close enough, doubles hold its sum exactly, and its squares are cut as in moments.cpp. Any other
// block goes to that file's kernel.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/dispatch.hpp"
#include "cpu/axes.hpp"
#include "cpu/kernels.hpp"
#include "cpu/lane_sums.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/float_columns.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A block has a cache line of each of its rows, and stays in L1.
constexpr std::size_t kRows = 256;
constexpr std::size_t kColumns = 16;
// A float has 24 bits, and the sum of a block needs 8 more. A double has this many to spare.
constexpr int kWidestSpread = 53 - 24 - 8;
// The elements of a block that fits are multiples of their bound over two to this power.
constexpr int kSumBits = 24 + kWidestSpread;
// Adding a constant cuts an integer of this many bits from a square.
constexpr int kUpperBits = 50;

using ColumnBlock = float[kRows][kColumns];

/// Names one cache line in each of some rows.
struct Lines {
  const std::byte* first;
  std::ptrdiff_t step;
};

/// Has what the two passes over a block find for each of its columns.
struct ColumnSums {
  float least[kColumns], greatest[kColumns];
  /// These are magnitudes as bits. The second is one less, so that zero is never the smallest.
  std::uint32_t largest[kColumns], below_smallest[kColumns];
  double cut[kColumns], sum[kColumns], remainders[kColumns];
  std::uint64_t upper[kColumns];

  /// All magnitudes lie below two to this power.
  [[nodiscard]] int top(std::size_t column) const {
    return static_cast<int>(largest[column] >> 23U) - 126;
  }
  [[nodiscard]] bool fits(std::size_t column) const {
    return largest[column] < 0x7f800000 &&
           (largest[column] >> 23U) - ((below_smallest[column] + 1) >> 23U) <= kWidestSpread;
  }
};

double power_of_two(int exponent) {
  return bits_as<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

void survey_columns(const ColumnBlock& block, std::size_t rows, ColumnSums& found) {
  const hn::CappedTag<float, kColumns> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  for (std::size_t column = 0; column < kColumns; column += hn::Lanes(floats)) {
    auto least = hn::LoadU(floats, &block[0][column]), greatest = least;
    auto largest = hn::Zero(words), below_smallest = hn::Set(words, ~0U);
    for (std::size_t row = 0; row < rows; ++row) {
      const auto value = hn::LoadU(floats, &block[row][column]);
      const auto magnitude = hn::BitCast(words, hn::Abs(value));
      least = hn::Min(least, value);
      greatest = hn::Max(greatest, value);
      largest = hn::Max(largest, magnitude);
      below_smallest = hn::Min(below_smallest, hn::Sub(magnitude, hn::Set(words, 1)));
    }
    hn::StoreU(least, floats, found.least + column);
    hn::StoreU(greatest, floats, found.greatest + column);
    hn::StoreU(largest, words, found.largest + column);
    hn::StoreU(below_smallest, words, found.below_smallest + column);
  }
  for (std::size_t column = 0; column < kColumns; ++column)
    found.cut[column] = 1.5 * power_of_two(2 * found.top(column) - kUpperBits + 52);
}

/// The hardware cannot follow hundreds of rows at once, so the next block's are fetched meanwhile.
void add_columns(const ColumnBlock& block, std::size_t rows, Lines ahead, ColumnSums& found) {
  const hn::CappedTag<double, kColumns / 2> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  const hn::RebindToUnsigned<decltype(doubles)> words;
  const std::size_t passes = kColumns / hn::Lanes(doubles);
  for (std::size_t column = 0; column < kColumns; column += hn::Lanes(doubles)) {
    const auto cut = hn::LoadU(doubles, found.cut + column);
    auto sum = hn::Zero(doubles), remainders = sum;
    auto upper = hn::Zero(words);
    for (std::size_t row = 0; row < rows; ++row) {
      const auto value = hn::PromoteTo(doubles, hn::LoadU(floats, &block[row][column]));
      if (row % passes == 0) {
        __builtin_prefetch(ahead.first, 0, 2);
        ahead.first += ahead.step;
      }
      sum = hn::Add(sum, value);
      const auto rounded = hn::MulAdd(value, value, cut);
      upper = hn::Add(upper, hn::Sub(hn::BitCast(words, rounded), hn::BitCast(words, cut)));
      remainders = hn::Add(remainders, hn::MulSub(value, value, hn::Sub(rounded, cut)));
    }
    hn::StoreU(sum, doubles, found.sum + column);
    hn::StoreU(remainders, doubles, found.remainders + column);
    hn::StoreU(upper, words, found.upper + column);
  }
}

void add_block(const ColumnBlock& block, std::size_t rows, Lines ahead, std::span<Moments> totals) {
  ColumnSums found;
  survey_columns(block, rows, found);
  add_columns(block, rows, ahead, found);
  for (std::size_t column = 0; column < totals.size(); ++column) {
    Moments& total = totals[column];
    if (!found.fits(column)) {
      float values[kRows];
      for (std::size_t row = 0; row < rows; ++row) values[row] = block[row][column];
      add_moments({.type = DType::f32}, values, rows, total);
      continue;
    }
    const int unit = found.top(column) - kSumBits;
    total.sum.add(static_cast<std::int64_t>(found.sum[column] * power_of_two(-unit)), unit);
    total.sum.count += static_cast<std::int64_t>(rows);
    total.include(found.least[column], found.greatest[column]);
    const auto lower =
        static_cast<std::int64_t>(found.remainders[column] * power_of_two(-2 * unit));
    const __int128_t all = (__int128_t{found.upper[column]} << (2 * kSumBits - kUpperBits)) + lower;
    total.squares.add(static_cast<__uint128_t>(all), 2 * unit);
  }
}

/// `start` is the first element of the first of the neighbouring columns.
void add_float_columns_on_target(const std::byte* start, const IndexSpace& pixels, Tile tile,
                                 std::span<Moments> totals) {
  HWY_ALIGN ColumnBlock block = {};
  const std::ptrdiff_t step = pixels.inner().stride;
  for (std::size_t first = tile.first_pixel; first < tile.end_pixel; first += kRows) {
    const std::size_t end = std::min(first + kRows, tile.end_pixel);
    for (std::size_t column = 0; column < totals.size(); column += kColumns) {
      const std::size_t columns = std::min(kColumns, totals.size() - column);
      pixels.for_each_run(
          first, end, [&](std::ptrdiff_t offset, std::size_t index, std::size_t count) {
            const std::byte* from = start + offset + column * sizeof(float);
            for (std::size_t row = index - first; count-- > 0; ++row, from += step) {
              if (columns == kColumns) {
                std::memcpy(block[row], from, sizeof block[0]);
              } else {
                std::memcpy(block[row], from, columns * sizeof(float));
              }
            }
          });
      const std::byte* const last = start + (column + columns) * sizeof(float) - 1;
      add_block(block, end - first, {last + pixels.offset_of(end), step},
                totals.subspan(column, columns));
    }
  }
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {
namespace {

void add_column_sums(const std::byte* start, const IndexSpace& pixels, Tile tile,
                     std::span<Moments> totals) {
  // The more rows a lane has, the more often it is not exact.
  constexpr std::size_t kMostRows = 512;
  for (std::size_t first = tile.first_pixel; first < tile.end_pixel; first += kMostRows) {
    const std::size_t rows = std::min(kMostRows, tile.end_pixel - first);
    const LaneSums<float> sums(start, sizeof(float), totals.size(), pixels, first, first + rows);
    for (std::size_t column = 0; column < totals.size(); ++column) {
      Moments& total = totals[column];
      if (sums.is_exact(column)) {
        int exponent = 0;
        const double fraction = std::frexp(sums.sum(column), &exponent);
        total.sum.add(static_cast<std::int64_t>(fraction * 0x1p53), exponent - 53);
        total.sum.count += static_cast<std::int64_t>(rows);
        continue;
      }
      float values[kMostRows];
      for (std::size_t row = 0; row < rows; ++row) {
        values[row] =
            load_addend<float>(start + pixels.offset_of(first + row) + column * sizeof(float));
      }
      add_moments({.type = DType::f32}, values, rows, total);
    }
  }
}

}  // namespace

bool has_float_columns(const AxisWalk& walk) {
  // With fewer rows, rounding each column's Moments would cost more than the lanes save.
  constexpr std::size_t kLeastRows = 4096;
  return walk.type == DType::f32 && walk.results.inner().stride == sizeof(float) &&
         walk.neighbours() >= 8 && walk.pixels.size() >= kLeastRows;
}

void add_float_columns(const AxisWalk& walk, Tile tile, bool squares, std::span<Moments> totals) {
  const auto add = squares ? GRAYHOUND_DISPATCH(add_float_columns_on_target) : add_column_sums;
  walk.results.for_each_run(
      tile.first, tile.end, [&](std::ptrdiff_t offset, std::size_t place, std::size_t count) {
        for (std::size_t done = 0; done < count; done += kMostLanes) {
          add(walk.data + offset + done * sizeof(float), walk.pixels, tile,
              totals.subspan(place - tile.first + done, std::min(kMostLanes, count - done)));
        }
      });
  for (Moments& total : totals) {
    total.sum.carry();
    total.squares.carry();
  }
}

}  // namespace grayhound::cpu
#endif
