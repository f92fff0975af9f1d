#pragma once

#include <limits>
#include <type_traits>

#include "core/accumulator.hpp"
#include "core/layout.hpp"
#include "core/ordered_key.hpp"

namespace grayhound {

/// The element that an array's sum becomes: the bits of a double for floats, and for integers the
/// total, or the least integer if it does not fit. Only the limbs that T can reach are looked at.
template <class T>
GRAYHOUND_SHARED std::int64_t sum_result(const Accumulator& sum) {
  if (!sum.is_finite()) return bits_as<std::int64_t>(sum.non_finite<double>());
  constexpr int kUnitLimb = Accumulator::kUnitBit / 32;
  constexpr bool kInteger = std::is_integral_v<T>, kDouble = std::is_same_v<T, double>;
  // Floats reach from 2^-149 to 2^128. Rounding looks 54 bits below, and 2^64 of them add 64 above.
  constexpr int kFirst = kInteger ? kUnitLimb : kDouble ? 0 : kUnitLimb - 7;
  constexpr int kEnd = kInteger ? kUnitLimb + 5 : kDouble ? Accumulator::kLimbs : kUnitLimb + 8;
  std::int64_t limbs[kEnd - kFirst];
  for (int i = kFirst; i < kEnd; ++i) limbs[i - kFirst] = sum.limbs[i];
  // A carried negative sum has only ones above these limbs, and its sign in the very last.
  if (kEnd < Accumulator::kLimbs && sum.limbs[Accumulator::kLimbs - 1] < 0)
    limbs[kEnd - kFirst - 1] -= std::int64_t{1} << 32;
  const bool negative = take_sign(limbs);
  if constexpr (kInteger) {
    if (width_of_limbs(limbs) > 63) return std::numeric_limits<std::int64_t>::min();
    const std::int64_t magnitude = limbs[1] << 32 | limbs[0];
    return negative ? -magnitude : magnitude;
  } else {
    const auto magnitude = round_limbs<double>(limbs, Accumulator::kUnitBit - 32 * kFirst, false);
    return bits_as<std::int64_t>(negative ? -magnitude : magnitude);
  }
}

/// sum_result() of one result of an aligned layout, whose rows have `pixels`. It adds one element
/// at a time, and so has none of the fixed costs that would outweigh a short row.
template <class T>
GRAYHOUND_SHARED std::int64_t short_sum_result(const ReductionLayout& layout, std::size_t result,
                                               std::size_t pixels) {
  Accumulator sum;
  const auto add = [&](std::int64_t value, int exponent) {
    const LimbPieces pieces = split_at_bit(value, exponent + Accumulator::kUnitBit);
    sum.limbs[pieces.first] += pieces.low;
    sum.limbs[pieces.first + 1] += pieces.middle;
    sum.limbs[pieces.first + 2] += pieces.high;
  };
  const std::byte* const row = layout.data + layout.rows.offset_of(result / layout.channels) +
                               result % layout.channels * sizeof(T);
  for (std::size_t i = 0; i < pixels; ++i) {
    const T element = *reinterpret_cast<const T*>(row + layout.pixels.offset_of(i));
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      add(element & 0xffffffffU, 0);
      add(element >> 32U, 32);
    } else if constexpr (std::is_integral_v<T>) {
      add(element, 0);
    } else if (const double value = widen(element); is_finite(element)) {
      const Decomposed parts = decompose(value);
      add(parts.mantissa, parts.exponent);
    } else {
      ++(value > 0 ? sum.positive_infinities : value < 0 ? sum.negative_infinities : sum.nans);
    }
  }
  return sum_result<T>(sum);
}

}  // namespace grayhound
