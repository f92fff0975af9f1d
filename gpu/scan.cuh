#pragma once

#include <algorithm>
#include <cstdint>

#include "core/portable.hpp"
#include "gpu/runtime.hpp"

// The read loop that the histogram and the sum share.
namespace grayhound::gpu {

template <class T, class Bytes>
struct Elements {
  T at[sizeof(Bytes) / sizeof(T)];
};

template <class T, class Bytes>
__device__ void for_each_element(Bytes bytes, auto action) {
  const auto elements = bits_as<Elements<T, Bytes>>(bytes);
#pragma unroll
  for (unsigned i = 0; i < sizeof(Bytes) / sizeof(T); ++i) action(elements.at[i]);
}

/// Shares `size` elements among the grid. Each thread calls `prepare` once, with its first load
/// under way, then `on_vector` for its aligned vectors and `on_element` for the ragged ends.
template <int Threads, int Depth, class T>
__device__ void scan(const T* data, std::size_t size, auto prepare, auto on_vector,
                     auto on_element) {
  constexpr int kSize = 16 / sizeof(T);
  const std::size_t misaligned = -reinterpret_cast<std::uintptr_t>(data) % 16 / sizeof(T);
  const std::size_t head = misaligned < size ? misaligned : size;
  const std::size_t vectors = (size - head) / kSize;
  const auto* body = reinterpret_cast<const uint4*>(data + head);
  const std::size_t stride = std::size_t{gridDim.x} * Threads;
  const std::size_t thread = std::size_t{blockIdx.x} * Threads + threadIdx.x;

  uint4 loaded[Depth] = {};
  std::size_t next = thread;
#pragma unroll
  for (int i = 0; i < Depth; ++i) {
    if (next + i * stride < vectors) loaded[i] = __ldcs(body + next + i * stride);
  }
  prepare(loaded[0]);
  // The next loads start before the last ones are used, so that memory never waits for arithmetic.
#pragma unroll 1
  for (; next < vectors; next += Depth * stride) {
    uint4 current[Depth];
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
      current[i] = loaded[i];
      if (next + (Depth + i) * stride < vectors) {
        loaded[i] = __ldcs(body + next + (Depth + i) * stride);
      }
    }
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
      if (next + i * stride < vectors) on_vector(current[i]);
    }
  }
  const std::size_t tail = head + vectors * kSize;
  if (thread < head) on_element(data[thread]);
  if (thread < size - tail) on_element(data[tail + thread]);
}

/// Enough blocks to fill the GPU but no idle ones, and more, in whole waves, where a block would
/// get over `most_per_block` bytes.
inline unsigned scan_blocks(std::size_t bytes, int threads, int blocks_per_multiprocessor,
                            std::size_t most_per_block) {
  const std::size_t wave = std::size_t{multiprocessors()} * blocks_per_multiprocessor;
  const std::size_t busy = divide_up(bytes, std::size_t{16} * threads);
  const std::size_t waves = divide_up(bytes, wave * most_per_block);
  return static_cast<unsigned>(std::max<std::size_t>(1, std::min(busy, waves * wave)));
}

}  // namespace grayhound::gpu
