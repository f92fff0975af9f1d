// A record is all that is needed to add the statistics of one result to others, exactly. The CPU
// and the GPU write it, and Python's pickles store it, so its form must never change.
//
// It is a row of 64-bit words. The first is 1 for integers and 0 for floats, and the next three
// count the finite values, the NaNs and the infinities. Four numbers follow: the least value, the
// greatest, the sum and the sum of the squares. Each number is an exponent, a count of limbs, and
// those limbs, of which limb i has the weight 2^(exponent + 32 i) and either sign.
#pragma once

#include <cstdint>
#include <span>

#include "core/portable.hpp"

namespace grayhound {

inline constexpr std::size_t kRecordHeadWords = 4;
inline constexpr std::size_t kRecordNumbers = 4;
inline constexpr std::size_t kNumberHeadWords = 2;

/// The most words of a record whose sum has this many limbs. Each extreme has up to two.
GRAYHOUND_SHARED constexpr std::size_t most_record_words(std::size_t sum_limbs) {
  return kRecordHeadWords + kRecordNumbers * kNumberHeadWords + 4 + 3 * sum_limbs;
}

/// Writes a number without the zeros at its ends, and returns the place after it.
GRAYHOUND_SHARED std::int64_t* write_number(std::span<const std::int64_t> limbs, int exponent,
                                            bool negated, std::int64_t* to) {
  std::size_t first = 0, end = limbs.size();
  while (end > 0 && limbs[end - 1] == 0) --end;
  while (first < end && limbs[first] == 0) ++first;
  *to++ = exponent + 32 * static_cast<std::int64_t>(first);
  *to++ = static_cast<std::int64_t>(end - first);
  for (std::size_t i = first; i < end; ++i) *to++ = negated ? -limbs[i] : limbs[i];
  return to;
}

/// The same for a mantissa of up to 64 bits.
GRAYHOUND_SHARED std::int64_t* write_number(__int128_t mantissa, int exponent, std::int64_t* to) {
  const std::int64_t limbs[] = {static_cast<std::int64_t>(mantissa & 0xffffffff),
                                static_cast<std::int64_t>(mantissa >> 32)};
  return write_number(limbs, exponent, false, to);
}

}  // namespace grayhound
