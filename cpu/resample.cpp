#include "cpu/resample.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/dispatch.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

std::size_t block_rows_on_target() {
  return std::clamp<std::size_t>(hn::Lanes(hn::ScalableTag<std::uint8_t>()), 32, kRowSlack);
}

#if HWY_TARGET == HWY_SCALAR

void weigh_bytes_on_target(const std::uint8_t* rows, std::size_t pitch, std::uint32_t taps,
                           const WeightPair* weights, std::uint8_t* to, std::size_t width) {
  for (std::size_t x = 0; x < width; ++x) {
    int high = 0, low = 0;
    for (std::uint32_t tap = 0; tap < taps; ++tap) {
      const int level = rows[tap * pitch + x];
      high += level * static_cast<std::int16_t>(weights[tap / 2].high >> tap % 2 * 16);
      low += level * static_cast<std::int16_t>(weights[tap / 2].low >> tap % 2 * 16);
    }
    to[x] = static_cast<std::uint8_t>(WeightPair::level_of(high, low));
  }
}

void transpose_tile(const std::uint8_t* from, std::size_t from_pitch, std::uint8_t* to,
                    std::size_t to_pitch) {
  for (std::size_t y = 0; y < 16; ++y) {
    for (std::size_t x = 0; x < 16; ++x) to[x * to_pitch + y] = from[y * from_pitch + x];
  }
}

#else

constexpr hn::CappedTag<std::uint8_t, kRowSlack> kBytes;
constexpr hn::Repartition<std::uint16_t, decltype(kBytes)> kHalves;
constexpr hn::Repartition<std::int16_t, decltype(kBytes)> kFactors;
constexpr hn::Repartition<std::uint32_t, decltype(kBytes)> kWords;
constexpr hn::Repartition<std::int32_t, decltype(kBytes)> kSums;

/// The sums for the bytes at one of the four places in each 32-bit lane.
struct ByteSums {
  using Sums = hn::Vec<decltype(kSums)>;
  using Factors = hn::Vec<decltype(kFactors)>;

  static HWY_INLINE Sums products(Factors levels, Factors weights) {
    Sums odd = hn::Zero(kSums);
    const Sums even = hn::ReorderWidenMulAccumulate(kSums, levels, weights, hn::Zero(kSums), odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  }

  HWY_INLINE void add(hn::Vec<decltype(kHalves)> pairs, Factors high_weights, Factors low_weights) {
    high = hn::Add(high, products(hn::BitCast(kFactors, pairs), high_weights));
    low = hn::Add(low, products(hn::BitCast(kFactors, pairs), low_weights));
  }

  /// This is WeightPair::level_of(), whose rounding `low` has from the start.
  [[nodiscard]] HWY_INLINE Sums levels() const {
    const Sums sum = hn::Add(hn::ShiftLeft<WeightPair::kLowBits>(high), low);
    return hn::Min(hn::Max(hn::ShiftRight<WeightPair::kFractionBits>(sum), hn::Zero(kSums)),
                   hn::Set(kSums, 255));
  }

  Sums high, low;
};

// Shifts and masks pair each byte with the one below it. Unlike shuffles, they keep every byte in
// its own lane, so the results need no reordering on any target.
void weigh_bytes_on_target(const std::uint8_t* rows, std::size_t pitch, std::uint32_t taps,
                           const WeightPair* weights, std::uint8_t* to, std::size_t width) {
  const auto low_bytes = hn::Set(kHalves, 255);
  const ByteSums start{hn::Zero(kSums), hn::Set(kSums, 1 << (WeightPair::kFractionBits - 1))};
  for (std::size_t x = 0; x < width; x += hn::Lanes(kBytes)) {
    ByteSums first = start, second = start, third = start, fourth = start;
    const std::uint8_t* row = rows + x;
    for (std::uint32_t pair = 0; 2 * pair < taps; ++pair, row += 2 * pitch) {
      const auto upper = hn::BitCast(kWords, hn::LoadU(kBytes, row));
      const auto lower = hn::BitCast(kWords, hn::LoadU(kBytes, row + pitch));
      const auto high = hn::BitCast(kFactors, hn::Set(kWords, weights[pair].high));
      const auto low = hn::BitCast(kFactors, hn::Set(kWords, weights[pair].low));
      const auto front =
          hn::OddEven(hn::BitCast(kHalves, hn::ShiftLeft<16>(lower)), hn::BitCast(kHalves, upper));
      const auto back =
          hn::OddEven(hn::BitCast(kHalves, lower), hn::BitCast(kHalves, hn::ShiftRight<16>(upper)));
      first.add(hn::And(front, low_bytes), high, low);
      second.add(hn::ShiftRight<8>(front), high, low);
      third.add(hn::And(back, low_bytes), high, low);
      fourth.add(hn::ShiftRight<8>(back), high, low);
    }
    const auto front = hn::Or(first.levels(), hn::ShiftLeft<8>(second.levels()));
    const auto back = hn::Or(hn::ShiftLeft<16>(third.levels()), hn::ShiftLeft<24>(fourth.levels()));
    hn::StoreU(hn::BitCast(kBytes, hn::Or(front, back)), kBytes, to + x);
  }
}

/// Each round moves one bit of a byte's row number into its column number.
HWY_INLINE void transpose_tile(const std::uint8_t* from, std::size_t from_pitch, std::uint8_t* to,
                               std::size_t to_pitch) {
  const hn::FixedTag<std::uint8_t, 16> tag;
  hn::Vec<decltype(tag)> rows[2][16];
  GRAYHOUND_UNROLL_FEW
  for (std::size_t i = 0; i < 16; ++i) rows[0][i] = hn::LoadU(tag, from + i * from_pitch);
  GRAYHOUND_UNROLL_FEW
  for (std::size_t round = 0; round < 4; ++round) {
    const auto& in = rows[round % 2];
    auto& out = rows[1 - round % 2];
    GRAYHOUND_UNROLL_FEW
    for (std::size_t i = 0; i < 8; ++i) {
      out[2 * i] = hn::InterleaveLower(tag, in[i], in[i + 8]);
      out[2 * i + 1] = hn::InterleaveUpper(tag, in[i], in[i + 8]);
    }
  }
  GRAYHOUND_UNROLL_FEW
  for (std::size_t i = 0; i < 16; ++i) hn::StoreU(rows[0][i], tag, to + i * to_pitch);
}

#endif

void transpose_on_target(const std::uint8_t* from, std::size_t from_pitch, std::size_t rows,
                         std::size_t columns, std::uint8_t* to, std::size_t to_pitch) {
  for (std::size_t x = 0; x < columns; x += 16) {
    for (std::size_t y = 0; y < rows; y += 16)
      transpose_tile(from + y * from_pitch + x, from_pitch, to + x * to_pitch + y, to_pitch);
  }
}

/// Leaves out the negative weights too, because with gaps they could outweigh the others.
double weigh_present(const double* column, std::size_t pitch, std::span<const double> weights) {
  const auto first = std::ranges::max_element(weights) - weights.begin();
  const auto last = weights.rend() - std::ranges::max_element(weights.rbegin(), weights.rend()) - 1;
  const double nearest = column[(first + last) / 2 * pitch];
  if (std::isnan(nearest)) return nearest;
  double sum = 0, total_weight = 0;
  for (std::size_t tap = 0; tap < weights.size(); ++tap) {
    if (weights[tap] <= 0 || std::isnan(column[tap * pitch])) continue;
    sum += column[tap * pitch] * weights[tap];
    total_weight += weights[tap];
  }
  // Infinities of both signs have no mean.
  return std::isnan(sum) ? nearest : sum / total_weight;
}

void weigh_values_on_target(const double* rows, std::size_t pitch, std::uint32_t taps,
                            const double* weights, double* to, std::size_t width) {
  const hn::CappedTag<double, kRowSlack / sizeof(double)> tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (std::size_t x = 0; x < width; x += lanes) {
    auto sum = hn::Zero(tag);
    for (std::uint32_t tap = 0; tap < taps; ++tap)
      sum =
          hn::Add(sum, hn::Mul(hn::LoadU(tag, rows + tap * pitch + x), hn::Set(tag, weights[tap])));
    hn::StoreU(sum, tag, to + x);
    if (hn::AllFalse(tag, hn::IsNaN(sum))) continue;
    for (std::size_t i = x; i < std::min(x + lanes, width); ++i) {
      if (std::isnan(to[i])) to[i] = weigh_present(rows + i, pitch, {weights, taps});
    }
  }
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

std::size_t rows_per_block() { return GRAYHOUND_DISPATCH(block_rows_on_target)(); }

void weigh_rows(const std::uint8_t* rows, std::size_t pitch, std::uint32_t taps,
                const WeightPair* weights, std::uint8_t* to, std::size_t width) {
  GRAYHOUND_DISPATCH(weigh_bytes_on_target)(rows, pitch, taps, weights, to, width);
}

void weigh_rows(const double* rows, std::size_t pitch, std::uint32_t taps, const double* weights,
                double* to, std::size_t width) {
  GRAYHOUND_DISPATCH(weigh_values_on_target)(rows, pitch, taps, weights, to, width);
}

void transpose(const std::uint8_t* from, std::size_t from_pitch, std::size_t rows,
               std::size_t columns, std::uint8_t* to, std::size_t to_pitch) {
  GRAYHOUND_DISPATCH(transpose_on_target)(from, from_pitch, rows, columns, to, to_pitch);
}

void transpose(const double* from, std::size_t from_pitch, std::size_t rows, std::size_t columns,
               double* to, std::size_t to_pitch) {
  constexpr std::size_t kTile = 8;
  for (std::size_t left = 0; left < columns; left += kTile) {
    for (std::size_t y = 0; y < rows; ++y) {
      for (std::size_t x = left; x < std::min(left + kTile, columns); ++x)
        to[x * to_pitch + y] = from[y * from_pitch + x];
    }
  }
}

}  // namespace grayhound::cpu
#endif
