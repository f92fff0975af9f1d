#include "core/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/rounding.hpp"

namespace grayhound {
namespace {

/// Adds left * right * 2^exponent to an Accumulator or a SquareSum.
template <class Sum>
void add_product(Sum& sum, __int128_t left, __int128_t right, int exponent) {
  // The product of two pieces fits into 63 bits.
  constexpr int kBits = 31;
  constexpr std::int64_t kMask = (std::int64_t{1} << kBits) - 1;
  const int sign = (left < 0) != (right < 0) ? -1 : 1;
  int row = exponent + Sum::kUnitBit;
  for (left = left < 0 ? -left : left; left != 0; left >>= kBits, row += kBits) {
    int bit = row;
    for (__int128_t rest = right < 0 ? -right : right; rest != 0; rest >>= kBits, bit += kBits) {
      const LimbPieces pieces = split_at_bit(
          sign * static_cast<std::int64_t>(left & kMask) * static_cast<std::int64_t>(rest & kMask),
          bit);
      sum.limbs[pieces.first] += pieces.low;
      sum.limbs[pieces.first + 1] += pieces.middle;
      sum.limbs[pieces.first + 2] += pieces.high;
    }
  }
}

/// Gives a sum of integers that fits into 128 bits.
template <class Sum>
__int128_t integer_of(Sum sum) {
  sum.carry();
  __uint128_t bits = 0;
  for (int i = 3; i >= 0; --i) bits = bits << 32U | sum.limbs[Sum::kUnitBit / 32 + i];
  return static_cast<__int128_t>(bits);
}

}  // namespace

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
  add_product(sum, mantissa, count, exponent);
  add_product(squares, __int128_t{mantissa} * mantissa, count, 2 * exponent);
}

Moments Moments::scaled(const ExactScale& scale) const {
  const auto [factor, offset, exponent] = scale;
  const __int128_t total = integer_of(sum), count = sum.count;
  Moments result{.sum = {.count = sum.count}};
  add_product(result.sum, total, factor, exponent);
  add_product(result.sum, count, offset, exponent);
  add_product(result.squares, integer_of(squares), __int128_t{factor} * factor, 2 * exponent);
  add_product(result.squares, total, __int128_t{factor} * offset, 2 * exponent + 1);
  add_product(result.squares, count, __int128_t{offset} * offset, 2 * exponent);
  result.sum.carry();
  result.squares.carry();
  if (least > greatest) return result;
  for (const Number extreme : {least, greatest}) {
    const Number value = std::ldexp(extreme * factor + offset, exponent);
    result.include(value, value);
  }
  return result;
}

Moments& Moments::operator+=(const Moments& other) {
  sum += other.sum;
  for (int i = 0; i < SquareSum::kLimbs; ++i) squares.limbs[i] += other.squares.limbs[i];
  squares.carry();
  include(other.least, other.greatest);
  return *this;
}

}  // namespace grayhound
