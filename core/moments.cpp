#include "core/moments.hpp"

#include <algorithm>
#include <array>

#include "core/rounding.hpp"

namespace grayhound {

void SquareSum::add(__uint128_t value, int exponent) {
  for (int bit = exponent + kUnitBit; value != 0; value >>= 32U, bit += 32) {
    const LimbPieces pieces = split_at_bit(static_cast<std::uint32_t>(value), bit);
    limbs[pieces.first] += pieces.low;
    limbs[pieces.first + 1] += pieces.middle;
  }
}

void SquareSum::carry() { carry_limbs(limbs); }

Accumulator Moments::finite_sum() const {
  Accumulator finite = sum;
  finite.count = finite_count();
  finite.nans = finite.positive_infinities = finite.negative_infinities = 0;
  return finite;
}

double Moments::deviation() const {
  const std::int64_t count = finite_count();
  if (count == 0) return std::numeric_limits<double>::quiet_NaN();
  auto sum_limbs = std::to_array(sum.limbs);
  auto square_limbs = std::to_array(squares.limbs);
  take_sign(sum_limbs);
  return round_deviation(sum_limbs, square_limbs, -Accumulator::kUnitBit, count);
}

double Moments::root_mean_square() const {
  // It is the deviation of values that have the same squares and the sum 0.
  return Moments{{.count = finite_count()}, squares}.deviation();
}

void Moments::include(Number low, Number high) {
  if (low > high) return;
  // Adding zero turns -0 into 0, since which of the two comes out least depends on their order.
  least = std::min(least, low + 0);
  greatest = std::max(greatest, high + 0);
}

void Moments::add(std::int32_t value, std::uint32_t count) {
  if (count == 0) return;
  const std::int64_t total = std::int64_t{value} * count;
  sum.add(total, 0);
  sum.count += count;
  squares.add(static_cast<__uint128_t>(__int128_t{total} * value), 0);
  include(value, value);
}

Moments& Moments::operator+=(const Moments& other) {
  sum += other.sum;
  for (int i = 0; i < SquareSum::kLimbs; ++i) squares.limbs[i] += other.squares.limbs[i];
  squares.carry();
  include(other.least, other.greatest);
  return *this;
}

}  // namespace grayhound
