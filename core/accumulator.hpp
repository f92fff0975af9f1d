#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "core/limbs.hpp"

namespace grayhound {

/// The sum, as in IEEE 754, of numbers among which at least one is not finite.
template <class Float>
GRAYHOUND_SHARED Float sum_of_not_finite(std::int64_t nans, std::int64_t positive_infinities,
                                         std::int64_t negative_infinities) {
  using Limits = std::numeric_limits<Float>;
  if (nans > 0 || (positive_infinities > 0 && negative_infinities > 0)) return Limits::quiet_NaN();
  return positive_infinities > 0 ? Limits::infinity() : -Limits::infinity();
}

/// A fixed-point number wide enough for the sum of 2^64 doubles, with no rounding.
///
/// Limb i has the weight 2^(32 i - kUnitBit). Limbs are 64 bits wide and carry lazily, so partial
/// sums merge by plain integer addition: between threads, in GPU atomics and in an MPI reduction.
struct Accumulator {
  static constexpr int kLimbs = 70;
  static constexpr int kUnitBit = 1088;
  static constexpr int kWords = kLimbs + 4;

  std::int64_t limbs[kLimbs] = {};
  std::int64_t count = 0;  ///< Elements taken, the non-finite ones included.
  std::int64_t nans = 0;
  std::int64_t positive_infinities = 0;
  std::int64_t negative_infinities = 0;

  /// Adds value * 2^exponent. Call carry() at least once in 2^30 additions.
  void add(std::int64_t value, int exponent);
  /// Brings every limb but the last, which holds the sign, into [0, 2^32).
  void carry();
  Accumulator& operator+=(const Accumulator& other);

  [[nodiscard]] std::int64_t infinities() const {
    return positive_infinities + negative_infinities;
  }
  [[nodiscard]] GRAYHOUND_SHARED bool is_finite() const {
    return nans + positive_infinities + negative_infinities == 0;
  }
  /// The value of a sum that is not finite.
  template <class Float>
  [[nodiscard]] GRAYHOUND_SHARED Float non_finite() const {
    return sum_of_not_finite<Float>(nans, positive_infinities, negative_infinities);
  }
  /// Rounded once, to nearest with ties to even. Non-finite elements count as in IEEE 754.
  [[nodiscard]] double to_double() const;
  [[nodiscard]] float to_float() const;
  /// The exact sum over `count`, rounded once.
  [[nodiscard]] double mean() const;
  /// Every digit, or "nan", "inf" or "-inf".
  [[nodiscard]] std::string to_decimal() const;
};

static_assert(sizeof(Accumulator) == Accumulator::kWords * sizeof(std::int64_t));

/// A finite double as mantissa * 2^exponent.
struct Decomposed {
  std::int64_t mantissa;
  int exponent;
};

GRAYHOUND_SHARED Decomposed decompose(double value) {
  const auto bits = bits_as<std::int64_t>(value);
  const int field = static_cast<int>((bits >> 52) & 0x7ff);
  constexpr std::int64_t kImplicit = std::int64_t{1} << 52;
  const std::int64_t magnitude = (bits & (kImplicit - 1)) | (field != 0 ? kImplicit : 0);
  return {bits < 0 ? -magnitude : magnitude, (field != 0 ? field : 1) - 1075};
}

}  // namespace grayhound
