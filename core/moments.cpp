#include "core/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace grayhound {
namespace {

/// In the unit of a SquareSum, with room for its product with a count.
using Wide = std::array<std::int64_t, SquareSum::kLimbs + 2>;

/// Adds `sign` times the product of two numbers whose limbs have been carried.
void add_product(std::span<const std::int64_t> a, std::span<const std::int64_t> b, int sign,
                 Wide& total) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size() && a[i] != 0; ++j) {
      const std::uint64_t product = static_cast<std::uint64_t>(a[i]) * b[j];
      total[i + j] += sign * static_cast<std::int64_t>(product & 0xffffffffU);
      total[i + j + 1] += sign * static_cast<std::int64_t>(product >> 32U);
    }
  }
}

/// Rounded down, for a number below 2^124.
std::uint64_t square_root(__uint128_t number) {
  auto root = static_cast<std::uint64_t>(std::sqrt(static_cast<Number>(number))) + 2;
  while (__uint128_t{root} * root > number) --root;
  return root;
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
  // The variance is (count * squares - sum^2) / count^2.
  auto sum_limbs = std::to_array(sum.limbs);
  auto square_limbs = std::to_array(squares.limbs);
  take_sign(sum_limbs);
  carry_limbs(square_limbs);
  Wide variance{};
  add_product(std::array{count & 0xffffffff, count >> 32}, square_limbs, 1, variance);
  add_product(sum_limbs, sum_limbs, -1, variance);
  carry_limbs(variance);
  bool inexact = divide_limbs(variance, count) != 0;
  inexact = divide_limbs(variance, count) != 0 || inexact;

  // The root has several bits more than a double, so its last bit can stand for all that follow.
  const int shift = std::max(width_of_limbs(variance) - 123, 0) / 2;
  const LimbBits low = bits_of_limbs(variance, 2 * shift);
  const __uint128_t top =
      __uint128_t{bits_of_limbs(variance, 2 * shift + 64).bits} << 64U | low.bits;
  const std::uint64_t root = square_root(top);
  inexact = inexact || low.more || __uint128_t{root} * root != top;
  Accumulator result;
  result.add(static_cast<std::int64_t>(root | (inexact ? 1U : 0U)), shift - Accumulator::kUnitBit);
  return result.to_double();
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
