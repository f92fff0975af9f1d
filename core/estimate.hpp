// Rounds a mean or a deviation in a fraction of the time that limbs take (rounding.hpp). Two
// doubles estimate it to about 100 bits. That decides the rounding unless the number lies almost
// exactly between two doubles, and only then is exact arithmetic needed.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/rounding.hpp"

namespace grayhound {

/// A positive number that lies within a relative 2^-100 of (high + low) * 2^exponent. `low` is no
/// more than a few of the last places of `high`.
struct Estimate {
  double high, low;
  int exponent;

  /// The number must not be zero.
  GRAYHOUND_SHARED static Estimate of_magnitude(LeadingBits number) {
    const int width = bit_width(number.bits);
    const __uint128_t bits = number.bits << (128 - width);
    const auto below = static_cast<std::int64_t>(static_cast<std::uint64_t>(bits >> 11U) >> 1U);
    return {static_cast<double>(static_cast<std::int64_t>(bits >> 75U)),
            static_cast<double>(below) * 0x1p-63, number.exponent + width - 53};
  }

  [[nodiscard]] GRAYHOUND_SHARED Estimate root() const {
    const double odd = 1 + (exponent & 1), first = sqrt(high * odd);
    return {first, (fma(-first, first, high * odd) + low * odd) / (2 * first), exponent >> 1};
  }

  /// The divisor must be below 2^53.
  [[nodiscard]] GRAYHOUND_SHARED Estimate divided_by(std::int64_t divisor) const {
    const auto by = static_cast<double>(divisor);
    const double first = high / by;
    return {first, (fma(-first, by, high) + low) / by, exponent};
  }

  /// The nearest double, or 0 if that is in doubt or is not a normal one.
  [[nodiscard]] GRAYHOUND_SHARED double rounded() const {
    const double error = high * 0x1p-95, nearest = high + (low - error);
    const auto bits = bits_as<std::int64_t>(nearest);
    const std::int64_t field = (bits >> 52) + exponent;
    if (nearest != high + (low + error) || field < 2 || field > 2046) return 0;
    return bits_as<double>(bits + (std::int64_t{exponent} << 52));
  }
};

/// The sum must be exact, not zero, and have at most 127 bits. The count must be below 2^53.
GRAYHOUND_SHARED double round_mean(LeadingBits sum, std::int64_t count) {
  const double mean = Estimate::of_magnitude(sum).divided_by(count).rounded();
  if (mean != 0) return sum.negative ? -mean : mean;
  // The mean of a few doubles often lies exactly between two others, which a division shows.
  const int shift = 127 - bit_width(sum.bits);
  const __uint128_t dividend = sum.bits << shift, quotient = dividend / count;
  return round_to<double>(
      {quotient, sum.exponent - shift, sum.negative, quotient * count != dividend});
}

}  // namespace grayhound
