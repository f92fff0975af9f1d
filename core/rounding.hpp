// Turns exact sums into floats: the sum itself, the mean and the standard deviation. Each is
// rounded once, to nearest with ties to even. Only integer arithmetic decides a bit, and the host
// and the GPU share this code, so every device gives the same result.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "core/limbs.hpp"
#include "core/ordered_key.hpp"

namespace grayhound {

/// A number whose magnitude is bits * 2^exponent.
struct LeadingBits {
  __uint128_t bits;
  int exponent;
  bool negative = false;
  /// The true magnitude lies a little above. There must then be more bits than a double holds.
  bool more = false;
};

template <class Float>
GRAYHOUND_SHARED Float round_to(LeadingBits number) {
  using Limits = std::numeric_limits<Float>;
  constexpr int kLeastPlace = Limits::min_exponent - Limits::digits;
  constexpr std::uint64_t kInfiniteField = 2 * Limits::max_exponent - 1;
  const int width = bit_width(number.bits);
  if (width == 0) return 0;
  const __uint128_t bits = number.bits << (128 - width);
  const auto top = static_cast<std::uint64_t>(bits >> 64U);
  const int end = number.exponent + width;
  const int last_place = end - Limits::digits > kLeastPlace ? end - Limits::digits : kLeastPlace;
  const int dropped = 64 - (end - last_place);
  std::uint64_t mantissa = 0;
  if (dropped <= 64) {
    const std::uint64_t halves = top >> (dropped - 1);
    const bool more =
        number.more || static_cast<std::uint64_t>(bits) != 0 || halves << (dropped - 1) != top;
    mantissa = halves / 2;
    if (halves % 2 == 1 && (more || mantissa % 2 == 1)) ++mantissa;
  }
  // The mantissa's leading bit adds one to the exponent's field, and so does a carry out of it.
  const auto field = static_cast<std::uint64_t>(last_place - kLeastPlace);
  const std::uint64_t magnitude = field + 1 < kInfiniteField
                                      ? (field << kFractionBits<Float>)+mantissa
                                      : kInfiniteField << kFractionBits<Float>;
  return bits_as<Float>(
      static_cast<KeyOf<Float>>(magnitude | (number.negative ? kSignBit<Float> : 0)));
}

GRAYHOUND_SHARED __uint128_t join_limbs(std::span<const std::int64_t, 4> limbs) {
  __uint128_t number = 0;
  for (int i = 3; i >= 0; --i) number = number << 32U | static_cast<std::uint32_t>(limbs[i]);
  return number;
}

// In what follows, `magnitude` is limbs that take_sign() has left, and their lowest bit has the
// weight 2^unit. `count` is positive.

GRAYHOUND_SHARED LeadingBits leading_bits(std::span<const std::int64_t> magnitude, int unit,
                                          bool negative) {
  const int first = width_of_limbs(magnitude) - 128;
  std::int64_t top[4];
  const bool more = shift_limbs(magnitude, first, top);
  return {join_limbs(top), unit + first, negative, more};
}

GRAYHOUND_SHARED double round_quotient(std::span<const std::int64_t> magnitude, int unit,
                                       bool negative, std::int64_t count) {
  // The quotient of this many leading bits has at least 56.
  const int first = width_of_limbs(magnitude) - 56 - bit_width(static_cast<std::uint64_t>(count));
  std::int64_t top[4];
  bool more = shift_limbs(magnitude, first, top);
  more |= divide_limbs(top, count) != 0;
  return round_to<double>({join_limbs(top), unit + first, negative, more});
}

/// The square root, rounded down, of a number from 2^110 to 2^122.
GRAYHOUND_SHARED std::uint64_t square_root(__uint128_t number) {
  const double estimate =
      sqrt(static_cast<double>(static_cast<std::int64_t>(number >> 60U))) * 0x1p30;
  auto root = static_cast<std::int64_t>(estimate);
  // One step of Newton's method brings the estimate to within one of the root.
  const auto excess = static_cast<std::int64_t>((number - __int128_t{root} * root) >> 16U);
  root += static_cast<std::int64_t>(static_cast<double>(excess) * 0x1p15 / estimate) + 2;
  while (static_cast<__uint128_t>(__int128_t{root} * root) > number) --root;
  return root;
}

/// The population's standard deviation of `count` numbers whose sum has this magnitude. `squares`
/// has the sum of their squares, in twice as many limbs and with the unit squared. It is used up.
GRAYHOUND_SHARED double round_deviation(std::span<const std::int64_t> magnitude,
                                        std::span<std::int64_t> squares, int unit,
                                        std::int64_t count) {
  // The variance is (count * squares - sum^2) / count^2.
  carry_limbs(squares);
  __uint128_t carry = 0;
  for (std::int64_t& limb : squares) {
    carry += __uint128_t{static_cast<std::uint32_t>(limb)} * static_cast<std::uint64_t>(count);
    limb = static_cast<std::uint32_t>(carry);
    carry >>= 32U;
  }
  for (std::size_t i = 0; i < magnitude.size(); ++i) {
    for (std::size_t j = 0; j < magnitude.size() && magnitude[i] != 0; ++j) {
      const std::uint64_t product = static_cast<std::uint64_t>(magnitude[i]) * magnitude[j];
      squares[i + j] -= static_cast<std::int64_t>(product & 0xffffffffU);
      squares[i + j + 1] -= static_cast<std::int64_t>(product >> 32U);
    }
  }
  carry_limbs(squares);
  const int width = width_of_limbs(squares);
  if (width == 0) return 0;

  // These leading bits leave a variance of 112 to 116 bits, and so a root of at least 56.
  const int half = (width - 113 - 2 * bit_width(static_cast<std::uint64_t>(count))) >> 1;
  std::int64_t top[8];
  bool more = shift_limbs(squares, 2 * half, top);
  more |= divide_limbs(top, count) != 0;
  more |= divide_limbs(top, count) != 0;
  const __uint128_t variance = join_limbs(std::span(top).first<4>());
  const std::uint64_t root = square_root(variance);
  return round_to<double>({root, unit + half, false, more || __uint128_t{root} * root != variance});
}

}  // namespace grayhound
