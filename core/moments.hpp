#pragma once

#include <cstdint>
#include <limits>

#include "core/accumulator.hpp"
#include "core/ordered_key.hpp"

namespace grayhound {

/// An exact sum of squares, in limbs like an Accumulator's, with twice its range.
struct SquareSum {
  static constexpr int kLimbs = 2 * Accumulator::kLimbs;
  static constexpr int kUnitBit = 2 * Accumulator::kUnitBit;

  std::int64_t limbs[kLimbs] = {};

  /// Adds value * 2^exponent. Call carry() at least once in 2^28 additions.
  void add(__uint128_t value, int exponent);
  void carry();
};

/// Makes (factor * x + offset) * 2^exponent of an integer x, which a double holds exactly.
struct ExactScale {
  std::int64_t factor, offset;
  int exponent;
};

/// All that the statistics of some elements need. Only the finite ones reach the squares and the
/// extremes.
struct Moments {
  Accumulator sum;
  SquareSum squares;
  Number least = std::numeric_limits<Number>::infinity();
  Number greatest = -std::numeric_limits<Number>::infinity();

  [[nodiscard]] std::int64_t finite_count() const {
    return sum.count - sum.nans - sum.infinities();
  }
  /// As if the NaNs and the infinities had never come.
  [[nodiscard]] Accumulator finite_sum() const;
  /// The population's standard deviation, rounded once. NaN without finite elements.
  [[nodiscard]] double deviation() const;
  /// The root of the mean square, rounded once. NaN without finite elements.
  [[nodiscard]] double root_mean_square() const;

  /// Widens the extremes. An empty range, whose `low` is the greater, changes nothing.
  void include(Number low, Number high);
  /// Adds `count` elements of one value. Call += at least once in 2^24 additions.
  void add(double value, std::uint64_t count);
  /// Gives the moments that integers of up to 32 bits have once they are scaled.
  [[nodiscard]] Moments scaled(const ExactScale& scale) const;
  Moments& operator+=(const Moments& other);
};

}  // namespace grayhound
