#include "gpu/gate.cuh"
#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"
#include "gpu/scan.cuh"

namespace grayhound::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kBlocksPerMultiprocessor = 2;
constexpr std::size_t kMostBytesPerBlock = std::size_t{1} << 31;
// Larger histograms count straight into global memory, where their atomics seldom collide.
constexpr unsigned kSharedSlots = 8192;

template <class T>
__global__ void __launch_bounds__(kThreads)
    count_bins(const T* data, std::size_t pixels, int channels, BinRule rule, Word* counts) {
  __shared__ unsigned table[kSharedSlots];
  const unsigned slots = rule.bins + kOutsideSlots;
  const unsigned shared_slots = slots * channels <= kSharedSlots ? slots * channels : 0;
  for (unsigned i = threadIdx.x; i < shared_slots; i += kThreads) table[i] = 0;
  __syncthreads();
  for (std::size_t pixel = std::size_t{blockIdx.x} * kThreads + threadIdx.x; pixel < pixels;
       pixel += std::size_t{gridDim.x} * kThreads) {
    for (int channel = 0; channel < channels; ++channel) {
      const unsigned slot = channel * slots + slot_of(data[pixel * channels + channel], rule);
      if (shared_slots != 0) {
        atomicAdd(table + slot, 1U);
      } else {
        atomicAdd(counts + slot, Word{1});
      }
    }
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < shared_slots; i += kThreads) {
    if (table[i] != 0) atomicAdd(counts + i, Word{table[i]});
  }
}

}  // namespace

void launch_binned_histogram(DType type, const BinRule& rule, int channels, const void* data,
                             std::size_t pixels, std::uint64_t* counts, cudaStream_t stream) {
  const std::size_t slots = std::size_t{rule.bins + kOutsideSlots} * channels;
  check(cudaMemsetAsync(counts, 0, slots * sizeof *counts, stream), "clear the histogram");
  const unsigned blocks = scan_blocks(pixels * channels * size_of(type), kThreads,
                                      kBlocksPerMultiprocessor, kMostBytesPerBlock);
  visit_dtype(type, [&]<class T>(T) {
    launch(count_bins<T>, blocks, kThreads, stream, static_cast<const T*>(data), pixels, channels,
           rule, reinterpret_cast<Word*>(counts));
  });
}

}  // namespace grayhound::gpu
