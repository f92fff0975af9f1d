#pragma once

#include <cstdint>
#include <utility>

#include "core/jpeg/index.hpp"

// The DCT of Loeffler, Ligtenberg and Moschytz in 13-bit fixed point, with the constants and the
// rounding of libjpeg's "islow" method, and so with its results.
namespace grayhound {

/// 8-bit samples give at most half of this, and quantisation at most doubles a coefficient.
inline constexpr std::uint32_t kLargestCoefficient = 2047;
/// Past this, libjpeg's plain code wraps around and its SIMD code overflows, each in its own way.
inline constexpr std::uint32_t kLargestSample = 500;

/// Two's complement. Unsigned, because damaged data may overflow it.
using Fixed = std::uint32_t;

GRAYHOUND_SHARED std::uint32_t magnitude(int value) {
  return value < 0 ? 0 - static_cast<std::uint32_t>(value) : static_cast<std::uint32_t>(value);
}

/// Calls `use(k, index)` for the zigzag sequence, with constants, so that arrays stay in registers.
template <class Use, int... K>
GRAYHOUND_SHARED void for_each_zigzag(const Use& use, std::integer_sequence<int, K...>) {
  (use(K, std::integral_constant<int, natural_index(K)>::value), ...);
}

template <class Use>
GRAYHOUND_SHARED void for_each_zigzag(const Use& use) {
  for_each_zigzag(use, std::make_integer_sequence<int, kBlockSize>{});
}

namespace dct {

inline constexpr int kFractionBits = 13;
/// The precision that is kept between the two passes.
inline constexpr int kGuardBits = 2;

GRAYHOUND_SHARED int descale(Fixed value, int bits) {
  return static_cast<int>(value + (1U << (bits - 1))) >> bits;
}

// Both directions use the same two rotations, which are symmetric matrices.
GRAYHOUND_SHARED constexpr void rotate_even(Fixed& a, Fixed& b) {
  const Fixed both = (a + b) * 4433;
  a = both + a * 6270;
  b = both - b * 15137;
}

GRAYHOUND_SHARED constexpr void rotate_odd(Fixed& a, Fixed& b, Fixed& c, Fixed& d) {
  const Fixed all = (a + b + c + d) * 9633;
  const Fixed ad = (a + d) * 7373;
  const Fixed bc = (b + c) * 20995;
  const Fixed ac = all - (a + c) * 3196;
  const Fixed bd = all - (b + d) * 16069;
  a = a * 12299 - ad + ac;
  b = b * 25172 - bc + bd;
  c = c * 16819 - bc + ac;
  d = d * 2446 - ad + bd;
}

/// Transforms eight values, `Stride` apart, and drops `bits` bits.
template <int Stride>
GRAYHOUND_SHARED void inverse(int* values, int bits) {
  Fixed in[kBlockSide];
  GRAYHOUND_UNROLL
  for (int i = 0; i < kBlockSide; ++i) in[i] = static_cast<Fixed>(values[i * Stride]);
  rotate_even(in[2], in[6]);
  rotate_odd(in[1], in[3], in[5], in[7]);
  const Fixed sum = (in[0] + in[4]) << kFractionBits;
  const Fixed difference = (in[0] - in[4]) << kFractionBits;
  const Fixed even[] = {sum + in[2], difference + in[6], difference - in[6], sum - in[2]};
  GRAYHOUND_UNROLL
  for (int i = 0; i < 4; ++i) {
    values[i * Stride] = descale(even[i] + in[2 * i + 1], bits);
    values[(7 - i) * Stride] = descale(even[i] - in[2 * i + 1], bits);
  }
}

template <int Stride>
GRAYHOUND_SHARED void forward(int* values, int bits) {
  Fixed sums[4];
  Fixed out[kBlockSide];
  GRAYHOUND_UNROLL
  for (int i = 0; i < 4; ++i) {
    sums[i] = static_cast<Fixed>(values[i * Stride] + values[(7 - i) * Stride]);
    out[2 * i + 1] = static_cast<Fixed>(values[i * Stride] - values[(7 - i) * Stride]);
  }
  out[0] = (sums[0] + sums[3] + sums[1] + sums[2]) << kFractionBits;
  out[4] = (sums[0] + sums[3] - sums[1] - sums[2]) << kFractionBits;
  out[2] = sums[0] - sums[3];
  out[6] = sums[1] - sums[2];
  rotate_even(out[2], out[6]);
  rotate_odd(out[1], out[3], out[5], out[7]);
  GRAYHOUND_UNROLL
  for (int i = 0; i < kBlockSide; ++i) values[i * Stride] = descale(out[i], bits);
}

}  // namespace dct

/// From dequantised coefficients to samples around zero.
GRAYHOUND_SHARED void inverse_dct(int (&block)[kBlockSize]) {
  GRAYHOUND_UNROLL
  for (int column = 0; column < kBlockSide; ++column)
    dct::inverse<kBlockSide>(block + column, dct::kFractionBits - dct::kGuardBits);
  GRAYHOUND_UNROLL
  for (int row = 0; row < kBlockSide; ++row)
    dct::inverse<1>(block + row * kBlockSide, dct::kFractionBits + dct::kGuardBits + 3);
}

/// From samples around zero to eight times their coefficients. The DC is the samples' sum.
GRAYHOUND_SHARED void forward_dct(int (&block)[kBlockSize]) {
  GRAYHOUND_UNROLL
  for (int row = 0; row < kBlockSide; ++row)
    dct::forward<1>(block + row * kBlockSide, dct::kFractionBits - dct::kGuardBits);
  GRAYHOUND_UNROLL
  for (int column = 0; column < kBlockSide; ++column)
    dct::forward<kBlockSide>(block + column, dct::kFractionBits + dct::kGuardBits);
}

}  // namespace grayhound
