#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "core/portable.hpp"

// Long integers as limbs: digits of 32 bits, the lowest first, in words that have room for carries.
namespace grayhound {

/// Brings every limb but the last into [0, 2^32).
GRAYHOUND_SHARED void carry_limbs(std::span<std::int64_t> limbs) {
  for (std::size_t i = 0; i + 1 < limbs.size(); ++i) {
    limbs[i + 1] += limbs[i] >> 32;
    limbs[i] &= 0xffffffff;
  }
}

/// Brings the limbs to the digits of their absolute value. Returns whether they were negative.
GRAYHOUND_SHARED bool take_sign(std::span<std::int64_t> limbs) {
  carry_limbs(limbs);
  if (limbs.back() >= 0) return false;
  for (std::int64_t& limb : limbs) limb = -limb;
  carry_limbs(limbs);
  return true;
}

/// Divides limbs that take_sign() has left, and returns the remainder.
std::uint64_t divide_limbs(std::span<std::int64_t> limbs, std::uint64_t divisor);

/// The place of the highest set bit of such limbs, plus one.
GRAYHOUND_SHARED int width_of_limbs(std::span<const std::int64_t> limbs) {
  for (auto i = static_cast<int>(limbs.size()) - 1; i >= 0; --i) {
    if (limbs[i] != 0) return 32 * i + bit_width(static_cast<std::uint32_t>(limbs[i]));
  }
  return 0;
}

struct LimbBits {
  std::uint64_t bits;
  bool more;
};

/// The 64 bits of such limbs from `first` up, and whether any bit below them is set.
GRAYHOUND_SHARED LimbBits bits_of_limbs(std::span<const std::int64_t> limbs, int first) {
  const std::size_t lowest = first / 32;
  __uint128_t window = 0;
  for (std::size_t i = lowest + 3; i-- > lowest;)
    window = window << 32U | (i < limbs.size() ? static_cast<std::uint32_t>(limbs[i]) : 0U);
  const std::uint32_t below = static_cast<std::uint32_t>(window) & ((1U << first % 32) - 1);
  return {static_cast<std::uint64_t>(window >> first % 32),
          below != 0 || width_of_limbs(limbs.first(lowest)) > 0};
}

/// Such limbs, whose bit `unit_bit` has the weight 1, rounded to nearest with ties to even. `more`
/// says that the true value lies a little above them. The limbs must reach below the last place.
template <class Float>
GRAYHOUND_SHARED Float round_limbs(std::span<const std::int64_t> limbs, int unit_bit, bool more) {
  using Limits = std::numeric_limits<Float>;
  const int width = width_of_limbs(limbs), least_width = Limits::min_exponent + unit_bit;
  if (width == 0) return 0;
  const int last = (width > least_width ? width : least_width) - Limits::digits;
  const LimbBits halves = bits_of_limbs(limbs, last - 1);
  std::uint64_t mantissa = halves.bits / 2;
  if (halves.bits % 2 == 1 && (more || halves.more || mantissa % 2 == 1)) ++mantissa;
  return std::ldexp(static_cast<Float>(mantissa), last - unit_bit);
}

/// What a number adds to three limbs in a row.
struct LimbPieces {
  int first;
  std::int64_t low, middle, high;
};

/// `position` counts from the first limb's lowest bit.
GRAYHOUND_SHARED LimbPieces split_at_bit(std::int64_t value, int position) {
  const int shift = position % 32;
  const std::int64_t upper = value >> (32 - shift);
  return {position / 32,
          static_cast<std::int64_t>((static_cast<std::uint64_t>(value) << shift) & 0xffffffffU),
          upper & 0xffffffff, upper >> 32};
}

}  // namespace grayhound
