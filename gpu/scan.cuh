#pragma once

#include <algorithm>
#include <cstdint>

#include "core/portable.hpp"
#include "gpu/runtime.hpp"

// The read loop of every reduction, and the grid that it needs.
namespace grayhound::gpu {

/// One large block on each multiprocessor, because every block ends with global atomics.
inline constexpr int kScanThreads = 1024;

template <class T, int Size>
struct Array {
  T at[Size];
};

/// As many items as fill a whole number of 16-byte loads. An item may be a pixel of three samples.
template <class T>
struct Vector {
  static constexpr int kLoads = sizeof(T) % 3 == 0 ? 3 : 1;
  static constexpr int kSize = 16 * kLoads / sizeof(T);

  uint4 words[kLoads];

  __device__ void load(const Vector* from) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      // Loads that share a line need it to stay in L1.
      words[i] = kLoads == 1 ? __ldcs(from->words + i) : __ldg(from->words + i);
    }
  }

  [[nodiscard]] __device__ Array<T, kSize> items() const { return bits_as<Array<T, kSize>>(*this); }
};

template <class T>
struct Items {
  const T* data;
  std::size_t size;
  /// The distance between items.
  unsigned step = 1;
  /// A thread's vectors lie a multiple of this many vectors apart. At most the grid's threads.
  unsigned period = 1;
  /// This many neighbouring blocks are all given the same items. Neighbours run at the same time
  /// and near each other, so the memory is read only once.
  unsigned readers = 1;
};

/// Whether a kernel has the code for items that are not neighbours.
enum class Steps : std::uint8_t { one, any };

/// Shares items among the blocks along x. Each thread calls `prepare(index of its first vector's
/// first item)` once, with its first loads under way. It then calls `on_vector` for its aligned
/// vectors, and `on_item(item, index)` for the rest.
template <Steps Kind, class T>
__device__ void scan(Items<T> items, auto prepare, auto on_vector, auto on_item) {
  constexpr int kSize = Vector<T>::kSize;
  // Vectors in flight for each thread: 32 bytes are slower on large inputs, and 64 on small ones.
  constexpr int kDepth = 3 / Vector<T>::kLoads;
  // Items of 3 * 2^n bytes fill a gap in 11 times as many steps as those of 2^n, as 33 % 16 is 1.
  constexpr unsigned kUnit = sizeof(T) / Vector<T>::kLoads,
                     kSteps = Vector<T>::kLoads == 3 ? 11 : 1;
  const unsigned gap = (0 - reinterpret_cast<std::uintptr_t>(items.data)) % 16;
  std::size_t head = gap / kUnit * kSteps % kSize;
  if (gap % kUnit != 0 || head > items.size || items.step != 1) head = items.size;
  const std::size_t vectors = (items.size - head) / kSize;
  const auto* const body = reinterpret_cast<const Vector<T>*>(items.data + head);
  const unsigned threads = gridDim.x / items.readers * kScanThreads;
  const unsigned thread = blockIdx.x / items.readers * kScanThreads + threadIdx.x;
  const std::size_t stride = threads - threads % items.period;

  Vector<T> loaded[kDepth] = {};
  const std::size_t first = thread < stride ? thread : vectors;
  const Vector<T>* next = body + first;
  // A 32-bit count of the thread's vectors takes fewer instructions than indices of 64 bits.
  int left = 0;
#pragma unroll
  for (int i = 0; i < kDepth; ++i, next += stride) {
    if (first + i * stride >= vectors) continue;
    loaded[i].load(next);
    ++left;
  }
  // A short input is spared the division.
  if (first + kDepth * stride < vectors)
    left = static_cast<int>((vectors - first - 1) / stride) + 1;
  prepare(head + std::size_t{thread} * kSize);
  // The next loads start before the last ones are used, so that memory never waits for arithmetic.
#pragma unroll 1
  for (; left > 0; left -= kDepth) {
    Vector<T> current[kDepth];
#pragma unroll
    for (int i = 0; i < kDepth; ++i, next += stride) {
      current[i] = loaded[i];
      if (kDepth + i < left) loaded[i].load(next);
    }
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if (i < left) on_vector(current[i]);
    }
  }
  std::size_t i = thread;
  if constexpr (Kind == Steps::any) {
    // Items that lie apart make up vectors too, so that several loads are in flight.
#pragma unroll 1
    for (; items.step != 1 && i + std::size_t{threads} * (kSize - 1) < items.size;) {
      Array<T, kSize> gathered;
#pragma unroll
      for (int j = 0; j < kSize; ++j, i += threads) gathered.at[j] = items.data[i * items.step];
      on_vector(bits_as<Vector<T>>(gathered));
    }
  }
#pragma unroll 1
  for (; i < items.size - vectors * kSize; i += threads) {
    const std::size_t index = i < head ? i : i + vectors * kSize;
    on_item(items.data[index * items.step], index);
  }
}

/// The blocks for each of `runs` runs of `items`: enough to fill the GPU but no idle ones, and
/// more, in whole waves, where a thread would get over `most_per_thread` items and a few vectors.
template <class T>
unsigned scan_blocks(auto* kernel, std::size_t shared_bytes, std::size_t runs, std::size_t items,
                     std::size_t most_per_thread) {
  const std::size_t resident =
      resident_blocks(reinterpret_cast<const void*>(kernel), kScanThreads, shared_bytes);
  const std::size_t wave = std::max<std::size_t>(resident / runs, 1);
  const std::size_t busy = divide_up<std::size_t>(items, Vector<T>::kSize * kScanThreads);
  const std::size_t waves = divide_up(items, wave * kScanThreads * most_per_thread);
  return static_cast<unsigned>(std::max<std::size_t>(1, std::min(busy, waves * wave)));
}

}  // namespace grayhound::gpu
