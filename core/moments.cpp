#include "core/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>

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

void Moments::add(double value, std::uint64_t count) {
  if (count == 0) return;
  const auto signed_count = static_cast<std::int64_t>(count);
  sum.count += signed_count;
  if (!std::isfinite(value)) {
    std::int64_t& kind = std::isnan(value) ? sum.nans
                         : value > 0       ? sum.positive_infinities
                                           : sum.negative_infinities;
    kind += signed_count;
    return;
  }
  include(value, value);
  const auto [mantissa, exponent] = decompose(value);
  const __uint128_t total = static_cast<__uint128_t>(std::abs(mantissa)) * count;
  // The total has up to 117 bits, and its pieces times the mantissa must fit into 128.
  constexpr int kPieceBits = 60;
  for (const int shift : {0, kPieceBits}) {
    const auto piece = static_cast<std::int64_t>((total >> shift) % (1ULL << kPieceBits));
    if (piece == 0) continue;
    sum.add(mantissa < 0 ? -piece : piece, exponent + shift);
    squares.add(static_cast<__uint128_t>(piece) * std::abs(mantissa), 2 * exponent + shift);
  }
}

Moments& Moments::operator+=(const Moments& other) {
  sum += other.sum;
  for (int i = 0; i < SquareSum::kLimbs; ++i) squares.limbs[i] += other.squares.limbs[i];
  squares.carry();
  include(other.least, other.greatest);
  return *this;
}

}  // namespace grayhound
