#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/runtime.hpp"

namespace grayhound::bench {

using gpu::check;
using gpu::DeviceBuffer;

/// Queues one run of a kernel on the default stream, with any clearing that it needs.
using Launch = std::function<void()>;

struct Contender {
  std::string name;
  Launch launch;  ///< Empty where it is not installed or does not apply.
  /// Reads the result of one launch and says whether it is right. Empty for a ceiling.
  std::function<bool()> is_right;
};

/// Validates each contender, times them in turns with a cold L2, and prints a Markdown row of
/// median microseconds. `result` is poisoned before each validation.
void race(const std::string& label, const std::vector<Contender>& contenders, void* result,
          std::size_t result_bytes);

/// Makes the next race() print this title and a header.
void begin_table(const std::string& title);

/// The ceiling: reads the bytes and does nothing else.
void plain_read(const void* data, std::size_t bytes);

template <class T>
std::vector<T> download(const T* data, std::size_t size) {
  std::vector<T> copy(size);
  check(cudaMemcpy(copy.data(), data, size * sizeof(T), cudaMemcpyDeviceToHost), "download");
  return copy;
}

/// SplitMix64: the random word number `index`.
__device__ inline std::uint64_t random_at(std::uint64_t index) {
  std::uint64_t word = (index + 1) * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

inline unsigned blocks_for(std::size_t threads, unsigned per_block) {
  return static_cast<unsigned>((threads + per_block - 1) / per_block);
}

void race_gray();
void race_histograms();
void race_sums();
void race_typed_sums();
void race_typed_histograms();
void race_stats();
void race_digits();

}  // namespace grayhound::bench
