#pragma once

#include <cmath>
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

/// Adds `element_at(i)` in a double. Returns false unless that has surely rounded nothing.
template <class T>
GRAYHOUND_SHARED bool add_in_double(const auto& element_at, std::size_t count, double& sum) {
  double magnitudes = 0;
  float least = std::numeric_limits<float>::max();
  for (std::size_t i = 0; i < count; ++i) {
    const float value = widen(element_at(i));
    const float magnitude = fabsf(value);
    sum += value;
    magnitudes += magnitude;
    least = magnitude != 0 && magnitude < least ? magnitude : least;
  }
  // Every partial sum is a multiple of the least element's last place, and 2^53 of those fit.
  return magnitudes <= least * static_cast<double>(std::uint64_t{1} << (52 - kFractionBits<T>));
}

template <class T>
GRAYHOUND_SHARED std::int64_t add_in_limbs(const auto& element_at, std::size_t count) {
  Accumulator sum;
  const auto add = [&](std::int64_t value, int exponent) {
    const LimbPieces pieces = split_at_bit(value, exponent + Accumulator::kUnitBit);
    sum.limbs[pieces.first] += pieces.low;
    sum.limbs[pieces.first + 1] += pieces.middle;
    sum.limbs[pieces.first + 2] += pieces.high;
  };
  for (std::size_t i = 0; i < count; ++i) {
    const T element = element_at(i);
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

/// sum_result() of one result of an aligned layout, whose rows have under 2^31 `pixels`. It adds
/// one element at a time, and so has none of the fixed costs that would outweigh a short row.
template <class T>
GRAYHOUND_SHARED std::int64_t short_sum_result(const ReductionLayout& layout, std::size_t result,
                                               std::size_t pixels) {
  const std::byte* const row = layout.data + layout.rows.offset_of(result / layout.channels) +
                               result % layout.channels * sizeof(T);
  const auto element_at = [&](std::size_t i) {
    return *reinterpret_cast<const T*>(row + layout.pixels.offset_of(i));
  };
  if constexpr (sizeof(T) == 8) {
    return add_in_limbs<T>(element_at, pixels);
  } else if constexpr (std::is_integral_v<T>) {
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < pixels; ++i)
      sum += sizeof(T) == 1 && layout.boolean ? element_at(i) != 0 : element_at(i);
    return sum;
  } else {
    double sum = 0;
    return add_in_double<T>(element_at, pixels, sum) ? bits_as<std::int64_t>(sum)
                                                     : add_in_limbs<T>(element_at, pixels);
  }
}

}  // namespace grayhound
