#pragma once

#include <cstdint>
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

/// The place of the highest set bit of limbs that take_sign() has left, plus one.
GRAYHOUND_SHARED int width_of_limbs(std::span<const std::int64_t> limbs) {
  for (auto i = static_cast<int>(limbs.size()) - 1; i >= 0; --i) {
    if (limbs[i] != 0) return 32 * i + bit_width(static_cast<std::uint32_t>(limbs[i]));
  }
  return 0;
}

/// Divides such limbs, and returns the remainder.
GRAYHOUND_SHARED std::uint64_t divide_limbs(std::span<std::int64_t> limbs, std::uint64_t divisor) {
  std::uint64_t remainder = 0;
  for (int i = divide_up(width_of_limbs(limbs), 32) - 1; i >= 0; --i) {
    const __uint128_t dividend =
        __uint128_t{remainder} << 32U | static_cast<std::uint32_t>(limbs[i]);
    // A GPU takes ten times as long to divide 128 bits as to divide 64.
    const auto quotient = remainder >> 32U == 0 ? static_cast<std::uint64_t>(dividend) / divisor
                                                : static_cast<std::uint64_t>(dividend / divisor);
    limbs[i] = static_cast<std::int64_t>(quotient);
    remainder = static_cast<std::uint64_t>(dividend) - quotient * divisor;
  }
  return remainder;
}

/// Fills `to` with the bits of such limbs from `first` up, which may be negative. Returns whether
/// any bit below them is set.
GRAYHOUND_SHARED bool shift_limbs(std::span<const std::int64_t> limbs, int first,
                                  std::span<std::int64_t> to) {
  const auto limb = [&](int i) {
    return i >= 0 && i < static_cast<int>(limbs.size()) ? static_cast<std::uint64_t>(limbs[i]) : 0;
  };
  const int lowest = first >> 5, shift = first & 31;
  for (int i = 0; i < static_cast<int>(to.size()); ++i)
    to[i] = static_cast<std::uint32_t>((limb(lowest + i + 1) << 32U | limb(lowest + i)) >> shift);
  std::uint64_t below = limb(lowest) & ((std::uint64_t{1} << shift) - 1);
  for (int i = 0; i < lowest; ++i) below |= limb(i);
  return below != 0;
}

/// Calls `add(index, piece)` with what carried limbs add to others, at their bit `position`.
template <std::size_t Size>
GRAYHOUND_SHARED void add_shifted(const std::int64_t (&limbs)[Size], int position,
                                  const auto& add) {
  std::int64_t carry = 0;
  GRAYHOUND_UNROLL
  for (int i = 0; i < static_cast<int>(Size); ++i) {
    const std::int64_t shifted = limbs[i] << (position & 31);
    add((position >> 5) + i, (shifted & 0xffffffff) + carry);
    carry = shifted >> 32;
  }
  add((position >> 5) + static_cast<int>(Size), carry);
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
