#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

// Marks a function that host and device share, so that both compute the same bits.
#ifdef __CUDACC__
#define GRAYHOUND_SHARED __host__ __device__ inline
#else
#define GRAYHOUND_SHARED inline
#endif

// Marks a shared function that is rarely called, and so should stay out of the loop that calls it.
#ifdef __CUDACC__
#define GRAYHOUND_SHARED_COLD __host__ __device__ __noinline__ inline
#else
#define GRAYHOUND_SHARED_COLD [[gnu::noinline]] inline
#endif

// The same for a function that the CPU must inline, to vectorise it for the caller's SIMD target.
#ifdef __CUDACC__
#define GRAYHOUND_COLD_ON_GPU GRAYHOUND_SHARED_COLD
#else
#define GRAYHOUND_COLD_ON_GPU inline
#endif

// On a GPU, an array stays in registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define GRAYHOUND_UNROLL _Pragma("unroll")
#else
#define GRAYHOUND_UNROLL
#endif

// A loop of a few steps must be unrolled early, or the loop around it is not vectorised.
#ifdef __CUDACC__
#define GRAYHOUND_UNROLL_FEW GRAYHOUND_UNROLL
#else
#define GRAYHOUND_UNROLL_FEW _Pragma("GCC unroll 16")
#endif

namespace grayhound {

/// std::bit_cast, which device code cannot call.
template <class To, class From>
GRAYHOUND_SHARED To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// std::bit_width, which device code cannot call.
GRAYHOUND_SHARED int bit_width(std::uint32_t value) {
#ifdef __CUDA_ARCH__
  return 32 - __clz(static_cast<int>(value));
#else
  return static_cast<int>(std::bit_width(value));
#endif
}

GRAYHOUND_SHARED int bit_width(std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(value));
#else
  return static_cast<int>(std::bit_width(value));
#endif
}

GRAYHOUND_SHARED int bit_width(__uint128_t value) {
  const auto high = static_cast<std::uint64_t>(value >> 64U);
  return high != 0 ? 64 + bit_width(high) : bit_width(static_cast<std::uint64_t>(value));
}

GRAYHOUND_SHARED std::uint32_t reversed_bits(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return __brev(word);
#else
  word = (word & 0x55555555U) << 1U | (word >> 1U & 0x55555555U);
  word = (word & 0x33333333U) << 2U | (word >> 2U & 0x33333333U);
  return __builtin_bswap32((word & 0x0f0f0f0fU) << 4U | (word >> 4U & 0x0f0f0f0fU));
#endif
}

template <class T>
GRAYHOUND_SHARED constexpr T divide_up(T dividend, T divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

}  // namespace grayhound
