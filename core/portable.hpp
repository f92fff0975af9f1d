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

template <class T>
GRAYHOUND_SHARED constexpr T divide_up(T dividend, T divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

}  // namespace grayhound
