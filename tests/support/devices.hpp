#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "core/reduction.hpp"
#include "core/tally.hpp"

// The kernels on the device that GRAYHOUND_TEST_DEVICE names. On the GPU, data keeps the alignment
// that it has on the host.
namespace grayhound::test {

inline constexpr std::size_t kSizes[] = {0, 1, 1023, 1024, 1025, 5120, 7840, 30080, 100000};

bool on_gpu();

/// Runs `body` once on the GPU, or once for every SIMD target of this processor.
void on_each_target(const std::function<void()>& body);

void gray(const GraySpec& spec, const void* in, void* out, std::size_t pixels);
std::vector<Tally> reduce(const Reduction& reduction, const void* data, Rows rows);
std::vector<std::uint64_t> count(const Binning& binning, int channels, const void* data,
                                 std::size_t pixels);
Accumulator sum(const SumSpec& spec, const void* data, std::size_t elements);

/// Every bit pattern is as likely as any other.
template <class T>
std::vector<T> random_bits(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<T> values(size);
  for (T& value : values) {
    const std::uint64_t word = random();
    std::memcpy(&value, &word, sizeof value);
  }
  return values;
}

}  // namespace grayhound::test
