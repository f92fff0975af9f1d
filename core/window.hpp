// An exact sum that is small enough for a thread's registers. An Accumulator has room for every
// exponent, but the elements of one result seldom span many. A Window is a fixed-point number that
// lies over those few exponents. It cuts each element into digits, and adds the digits, and their
// products if squares are wanted, in 64-bit integers. running_sums.hpp places the window, and deals
// with the elements that fall outside it.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "core/limbs.hpp"
#include "core/ordered_key.hpp"
#include "core/rounding.hpp"

namespace grayhound {

/// The type in which elements are added. Few types make few kernels.
template <class T>
using Addend =
    std::conditional_t<!std::is_integral_v<T> || std::is_same_v<T, std::uint64_t>, Widened<T>,
                       std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t>>;

/// A sum and a sum of squares, whose unit is the square of the sum's.
template <int Limbs, bool Squares>
struct LimbSums {
  std::int64_t sum[Limbs];
  std::int64_t squares[Squares ? 2 * Limbs : 1];
};

/// Value is an Addend.
template <class Value, bool Squares>
struct Window {
  static constexpr bool kDouble = std::is_same_v<Value, double>;
  /// Adding a constant to a float can cut a digit of at most 22 bits from it.
  static constexpr int kDigitBits = kDouble ? 24 : 22;
  static constexpr int kDigits = kDouble ? 4 : std::is_same_v<Value, std::int32_t> ? 1 : 3;
  static constexpr int kBits = kDigits * kDigitBits;
  /// After this many elements, the products of digits could overflow.
  static constexpr std::size_t kMostHeld = std::size_t{1} << (62 - 2 * kDigitBits);
  /// The sum of this many digits fits in 32 bits.
  static constexpr std::size_t kMostAtOnce = std::size_t{1} << (30 - kDigitBits);
  static constexpr int kLimbs = divide_up(kBits + 63 - 2 * kDigitBits, 32);
  static constexpr int kProducts = Squares ? kDigits * (kDigits + 1) / 2 : 0;

  /// The exponent of the last place.
  int unit = 0;
  /// The sums of each digit, the lowest first, and then those of the products of each pair.
  std::int64_t words[kDigits + kProducts] = {};

  /// Takes up to kMostAtOnce multiples of 2^unit whose magnitudes lie below 2^(unit + kBits).
  template <std::size_t Extent>
  GRAYHOUND_SHARED void add(std::span<Value, Extent> values) {
    std::int32_t sums[kDigits] = {};
    std::int64_t products[kProducts + 1] = {};
    GRAYHOUND_UNROLL
    for (std::size_t n = 0; n < values.size(); ++n) {
      std::int32_t digits[kDigits];
      cut(values[n], digits);
      GRAYHOUND_UNROLL_FEW
      for (int i = 0; i < kDigits; ++i) {
        sums[i] += digits[i];
        GRAYHOUND_UNROLL_FEW
        for (int j = 0; j < kDigits; ++j) {
          if (Squares && j <= i) products[pair_of(i, j)] += std::int64_t{digits[i]} * digits[j];
        }
      }
    }
    GRAYHOUND_UNROLL_FEW
    for (int i = 0; i < kDigits; ++i) words[i] += sums[i];
    GRAYHOUND_UNROLL_FEW
    for (int i = kDigits; i < kDigits + kProducts; ++i) words[i] += products[i - kDigits];
  }

  [[nodiscard]] GRAYHOUND_SHARED bool is_zero() const {
    std::int64_t any = 0;
    for (const std::int64_t word : words) any |= word;
    return any == 0;
  }

  [[nodiscard]] GRAYHOUND_SHARED LeadingBits sum() const {
    const __int128_t total = signed_sum();
    return {static_cast<__uint128_t>(total < 0 ? -total : total), unit, total < 0};
  }

  /// The variance of the `count` elements that the window holds, times the square of their number.
  /// Bits below the leading 127 are dropped.
  [[nodiscard]] GRAYHOUND_SHARED LeadingBits spread(std::int64_t count) const {
    // It is count * squares - sum^2, which is worked out for each place of a digit.
    __int128_t places[2 * kDigits - 1] = {};
    GRAYHOUND_UNROLL_FEW
    for (int i = 0; i < kDigits; ++i) {
      GRAYHOUND_UNROLL_FEW
      for (int j = 0; j <= i; ++j) {
        const __int128_t term =
            __int128_t{count} * words[kDigits + pair_of(i, j)] - __int128_t{words[i]} * words[j];
        places[i + j] += i != j ? 2 * term : term;
      }
    }
    // The lowest places are carried into one integer, and the others are joined in a second.
    constexpr int kLowPlaces = 2 * kDigits - 2 < 5 ? 2 * kDigits - 2 : 5;
    constexpr int kLowBits = kLowPlaces * kDigitBits;
    __uint128_t low = 0;
    __int128_t high = 0;
    GRAYHOUND_UNROLL_FEW
    for (int i = 0; i < 2 * kDigits - 1; ++i) {
      high += places[i] << (i < kLowPlaces ? 0 : i - kLowPlaces) * kDigitBits;
      if (i >= kLowPlaces) continue;
      low |= static_cast<__uint128_t>(high & ((1 << kDigitBits) - 1)) << i * kDigitBits;
      high >>= kDigitBits;
    }
    const int room = 127 - bit_width(static_cast<__uint128_t>(high));
    const int dropped = room < kLowBits ? kLowBits - room : 0;
    return {static_cast<__uint128_t>(high) << (kLowBits - dropped) | low >> dropped,
            2 * unit + dropped};
  }

  /// Both sums as carried limbs, in the window's unit.
  [[nodiscard]] GRAYHOUND_SHARED LimbSums<kLimbs, Squares> limbs() const {
    LimbSums<kLimbs, Squares> result = {};
    const __int128_t total = signed_sum();
    for (int i = 0; i < kLimbs; ++i) {
      const auto above = static_cast<std::int64_t>(total >> 32 * i);
      result.sum[i] = i + 1 < kLimbs ? above & 0xffffffff : above;
    }
    if constexpr (Squares) {
      GRAYHOUND_UNROLL_FEW
      for (int i = 0; i < kDigits; ++i) {
        GRAYHOUND_UNROLL_FEW
        for (int j = 0; j <= i; ++j) {
          // A product of two different digits occurs twice in the square.
          const LimbPieces pieces =
              split_at_bit(words[kDigits + pair_of(i, j)], (i + j) * kDigitBits + (i != j ? 1 : 0));
          result.squares[pieces.first] += pieces.low;
          result.squares[pieces.first + 1] += pieces.middle;
          result.squares[pieces.first + 2] += pieces.high;
        }
      }
      carry_limbs(result.squares);
    }
    return result;
  }

 private:
  [[nodiscard]] GRAYHOUND_SHARED __int128_t signed_sum() const {
    __int128_t total = 0;
    for (int i = 0; i < kDigits; ++i) total += __int128_t{words[i]} << i * kDigitBits;
    return total;
  }

  /// Numbers the pairs of digits, where j is at most i.
  GRAYHOUND_SHARED static int pair_of(int i, int j) { return i * (i + 1) / 2 + j; }

  /// Adding this to a float rounds it to a multiple of 2^place, and leaves that multiple as an
  /// integer in the sum's lowest bits. So floats need no doubles, which are slow on most GPUs.
  GRAYHOUND_SHARED static Value rounder(int place) {
    constexpr int kField = kFractionBits<Value> + std::numeric_limits<Value>::max_exponent - 1;
    return bits_as<Value>(static_cast<KeyOf<Value>>(2 * (place + kField) + 1)
                          << (kFractionBits<Value> - 1));
  }

  GRAYHOUND_SHARED void cut(Value value, std::int32_t (&digits)[kDigits]) const {
    GRAYHOUND_UNROLL_FEW
    for (int i = kDigits - 1; i >= 0; --i) {
      if constexpr (std::is_integral_v<Value>) {
        digits[i] = static_cast<std::int32_t>(value >> i * kDigitBits);
        if (i + 1 < kDigits) digits[i] &= (1 << kDigitBits) - 1;
      } else {
        const Value constant = rounder(unit + i * kDigitBits);
        const Value rounded = value + constant;
        digits[i] = static_cast<std::int32_t>(bits_as<KeyOf<Value>>(rounded) -
                                              bits_as<KeyOf<Value>>(constant));
        value -= rounded - constant;
      }
    }
  }
};

}  // namespace grayhound
