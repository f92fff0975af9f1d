#pragma once

#include <cstdint>
#include <span>

#include "core/portable.hpp"

// Long integers as limbs: digits of 32 bits, the lowest first, in words that have room for carries.
namespace grayhound {

/// Brings every limb but the last into [0, 2^32).
void carry_limbs(std::span<std::int64_t> limbs);

/// Brings the limbs to the digits of their absolute value. Returns whether they were negative.
bool take_sign(std::span<std::int64_t> limbs);

/// Divides limbs that take_sign() has left, and returns the remainder.
std::uint64_t divide_limbs(std::span<std::int64_t> limbs, std::uint64_t divisor);

/// The place of the highest set bit of such limbs, plus one.
int width_of_limbs(std::span<const std::int64_t> limbs);

/// The 64 bits of such limbs from `first` up, and whether any bit below them is set.
struct LimbBits {
  std::uint64_t bits;
  bool more;
};
LimbBits bits_of_limbs(std::span<const std::int64_t> limbs, int first);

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
