#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/dtype.hpp"

// Elements as unsigned integers of their own size that sort as their values do.
namespace grayhound {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) <= 2,
                                 std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                 std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

template <class T>
inline constexpr KeyOf<T> kSignBit = KeyOf<T>{1} << (8 * sizeof(T) - 1);

template <class T>
GRAYHOUND_SHARED KeyOf<T> key_of(T element) {
  const auto bits = bits_as<KeyOf<T>>(element);
  if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? bits ^ kSignBit<T> : bits;
  } else {
    // All ones for a negative number. A branch on the sign could not be predicted.
    const auto negative = static_cast<KeyOf<T>>(0 - (bits >> (8 * sizeof(T) - 1)));
    return bits ^ (negative | kSignBit<T>);
  }
}

template <class T>
GRAYHOUND_SHARED T element_of_key(KeyOf<T> key) {
  if (!std::is_integral_v<T> && (key & kSignBit<T>) == 0) {
    key = ~key;
  } else if (!std::is_unsigned_v<T>) {
    key ^= kSignBit<T>;
  }
  return bits_as<T>(key);
}

/// The stored bits of a float type's mantissa.
template <class T>
inline constexpr int kFractionBits = sizeof(T) == 8            ? 52
                                     : sizeof(T) == 4          ? 23
                                     : std::is_same_v<T, Half> ? 10
                                                               : 7;

/// By its bits, since a comparison of floats keeps a loop from vectorising.
template <class T>
GRAYHOUND_SHARED bool is_finite(T element) {
  constexpr auto kExponent =
      static_cast<KeyOf<T>>(kSignBit<T> - (std::uint64_t{1} << kFractionBits<T>));
  return std::is_integral_v<T> || (bits_as<KeyOf<T>>(element) & kExponent) != kExponent;
}

/// Holds every value of every element type.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

template <class T>
Number value_of_key(std::uint64_t key) {
  return widen(element_of_key<T>(static_cast<KeyOf<T>>(key)));
}

}  // namespace grayhound
