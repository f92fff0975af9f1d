#pragma once

#include <cstddef>
#include <cstdint>

// A window holds a thread's exact sum, and its sum of squares, as integers in registers. It takes
// the multiples of 2^unit whose magnitudes are below 2^(unit + kBits). It is laid with kHeadroom
// bits free above the largest value so far, because a move takes as long as several vectors.
//
// `cut` is given a vector's values, which need not be finite, and their largest magnitude. If all
// of them fit, `add` takes the parts. The windows use no FP64, which is slow on most cards. Their
// highest units keep their digits within the tables of adders.cuh.
namespace grayhound::gpu {

__device__ inline unsigned exponent_field(float value) {
  return __float_as_uint(value) >> 23 & 0xff;
}

__device__ inline unsigned exponent_field(double value) {
  return __double2hiint(value) >> 20 & 0x7ff;
}

__device__ inline int sign_of(double value) { return __double2hiint(value) >> 31 | 1; }

/// Gives the low word. Unlike >>, this is defined for any distance.
__device__ inline unsigned shifted_down(std::uint64_t bits, unsigned distance) {
  unsigned low = 0;
  asm("{ .reg .u64 t; shr.u64 t, %1, %2; cvt.u32.u64 %0, t; }"
      : "=r"(low)
      : "l"(bits), "r"(distance));
  return low;
}

__device__ inline float power_of_two(int exponent) {
  return __int_as_float((exponent + 127) << 23);
}

/// Adding this rounds a float to a multiple of 2^unit, and leaves that multiple in the sum's bits.
__device__ inline float rounder(int unit) { return __int_as_float((unit + 150) << 23 | 1 << 22); }

/// For f16 and bf16, which have so few digits that each value becomes one 32-bit integer.
template <bool Squares>
struct HalfWindow {
  /// Four such numbers add up in 32 bits.
  static constexpr int kBits = 29;
  static constexpr int kHeadroom = 3;
  static constexpr int kLowestUnit = -126, kHighestUnit = 81;
  static constexpr std::size_t kMostValues = 1 << 26;

  struct Parts {
    int numbers[8];
    bool fit;
  };

  int unit;
  float scale = power_of_two(-unit), step = power_of_two(unit), top = power_of_two(unit + kBits);
  std::int64_t sum = 0;
  __uint128_t squares = 0;

  __device__ Parts cut(const float (&values)[8], float largest) const {
    Parts parts;
    unsigned errors = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      parts.numbers[i] = __float2int_rn(values[i] * scale);
      errors |= __float_as_uint(fmaf(static_cast<float>(parts.numbers[i]), step, -values[i]));
    }
    parts.fit = (errors == 0) & (largest < top);
    return parts;
  }

  __device__ void add(const Parts& parts) {
    const int* const numbers = parts.numbers;
    sum += numbers[0] + numbers[1] + numbers[2] + numbers[3];
    sum += numbers[4] + numbers[5] + numbers[6] + numbers[7];
    if constexpr (Squares) {
      std::uint64_t own = 0;
#pragma unroll
      for (const int number : parts.numbers) own += std::int64_t{number} * number;
      squares += own;
    }
  }

  __device__ void add_to(auto& tables) const {
    tables.add(sum, unit);
    if constexpr (Squares) tables.add_squares(squares, 2 * unit);
  }
};

/// Rounders cut each f32 into two signed halves.
struct FloatWindow {
  static constexpr int kHalf = 22, kBits = 2 * kHalf;
  static constexpr int kHeadroom = 3;
  static constexpr int kLowestUnit = -149, kHighestUnit = 81;
  static constexpr std::size_t kMostValues = 2040;

  /// The halves are still added to their rounders.
  struct Parts {
    float uppers[4], lowers[4];
    bool fit;
  };

  int unit;
  float to_high = rounder(unit + kHalf), to_low = rounder(unit), top = power_of_two(unit + kBits);
  std::int64_t sum = 0;
  /// The three products of the halves.
  std::int64_t highs = 0, crosses = 0, lows = 0;

  __device__ Parts cut(const float (&values)[4], float largest) const {
    Parts parts;
    unsigned errors = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      parts.uppers[i] = values[i] + to_high;
      const float rest = values[i] - (parts.uppers[i] - to_high);
      parts.lowers[i] = rest + to_low;
      errors |= __float_as_uint(parts.lowers[i] - to_low - rest);
    }
    parts.fit = (errors == 0) & (largest < top);
    return parts;
  }

  __device__ void add(const Parts& parts) {
    int high_sum = 0, low_sum = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int high = __float_as_int(parts.uppers[i]) - __float_as_int(to_high);
      const int low = __float_as_int(parts.lowers[i]) - __float_as_int(to_low);
      high_sum += high;
      low_sum += low;
      highs += std::int64_t{high} * high;
      crosses += std::int64_t{high} * low;
      lows += std::int64_t{low} * low;
    }
    sum += std::int64_t{high_sum} * (1 << kHalf) + low_sum;
  }

  __device__ void add_to(auto& tables) const {
    tables.add(sum, unit);
    tables.add_squares((__int128_t{highs} << kBits) + (__int128_t{crosses} << (kHalf + 1)) + lows,
                       2 * unit);
  }
};

/// Shifts cut the magnitude of each f64 into three limbs. Subnormal numbers never fit. A zero is
/// read with an implicit bit too, but lies so far below the lowest unit that the bit is shifted
/// out.
struct DoubleWindow {
  static constexpr int kLimb = 26, kBits = 3 * kLimb;
  static constexpr int kHeadroom = 5;
  static constexpr int kLowestUnit = -1048, kHighestUnit = 900;
  static constexpr std::size_t kMostValues = 1024;

  struct Parts {
    unsigned limbs[2][3];
    int signs[2];
    bool fit = true;
  };

  int unit;
  std::int64_t sums[3] = {};
  /// Product n has the weight of limb n. The odd ones are halves, which add_to() doubles.
  std::uint64_t products[5] = {};

  __device__ Parts cut(const double (&values)[2], double) const {
    constexpr unsigned kMask = (1U << kLimb) - 1, kImplicit = 1U << 20;
    Parts parts;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const unsigned high = __double2hiint(values[i]), low = __double2loint(values[i]);
      const unsigned shift = (high << 1 >> 21) - (unit + 1075);
      parts.fit &= (((high & 0x7fffffff) | low) == 0) | (shift <= kBits - 53);
      const std::uint64_t mantissa = std::uint64_t{high % kImplicit | kImplicit} << 32 | low;
      parts.limbs[i][0] = __funnelshift_l(0, low, shift) & kMask;
      parts.limbs[i][1] = shifted_down(mantissa, kLimb - shift) & kMask;
      parts.limbs[i][2] = shifted_down(mantissa, 2 * kLimb - shift);
      parts.signs[i] = sign_of(values[i]);
    }
    return parts;
  }

  __device__ void add(const Parts& parts) {
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      int own = 0;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const unsigned limb = parts.limbs[i][j];
        own += parts.signs[i] * static_cast<int>(limb);
#pragma unroll
        for (int k = j; k < 3; ++k)
          products[j + k] += std::uint64_t{k - j == 2 ? 2 * limb : limb} * parts.limbs[i][k];
      }
      sums[j] += own;
    }
  }

  __device__ void add_to(auto& tables) const {
#pragma unroll
    for (int j = 0; j < 3; ++j) tables.add(sums[j], unit + j * kLimb);
    tables.add_squares(products[0] + (__uint128_t{products[1]} << (kLimb + 1)), 2 * unit);
    tables.add_squares(products[2] + (__uint128_t{products[3]} << (kLimb + 1)), 2 * (unit + kLimb));
    tables.add_squares(products[4], 2 * (unit + 2 * kLimb));
  }
};

}  // namespace grayhound::gpu
