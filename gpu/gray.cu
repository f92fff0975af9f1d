#include <algorithm>

#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

constexpr int kThreads = 256;
constexpr std::size_t kMostBlocks = 0x7fffffff;

/// A run of pixels that moves in 16-byte loads and stores.
template <class T, int Channels>
struct Run {
  static constexpr int kPixels = 16 / sizeof(T);
  T samples[kPixels * Channels];
};

/// One run a thread, for memory aligned to 16 bytes. The thread after the last takes the rest.
template <class T, Formula F, int In, int Out>
__global__ void __launch_bounds__(kThreads)
    gray_runs(const T* __restrict__ in, T* __restrict__ out, std::size_t pixels, GraySpec spec,
              const std::uint32_t* table) {
  constexpr int kPixels = Run<T, In>::kPixels;
  const std::size_t first = (std::size_t{blockIdx.x} * kThreads + threadIdx.x) * kPixels;
  if (first + kPixels > pixels) {
#pragma unroll 1
    for (std::size_t i = first; i < pixels; ++i) {
      gray_pixel<F, In, Out>(in + i * In, out + i * Out, spec, table);
    }
    return;
  }
  uint4 loaded[In];
#pragma unroll
  for (int i = 0; i < In; ++i)
    loaded[i] = __ldg(reinterpret_cast<const uint4*>(in + first * In) + i);
  Run<T, In> colour;
  Run<T, Out> gray;
  memcpy(&colour, loaded, sizeof colour);
#pragma unroll
  for (int i = 0; i < kPixels; ++i) {
    gray_pixel<F, In, Out>(colour.samples + i * In, gray.samples + i * Out, spec, table);
  }
  uint4 stored[Out];
  memcpy(stored, &gray, sizeof gray);
#pragma unroll
  for (int i = 0; i < Out; ++i) reinterpret_cast<uint4*>(out + first * Out)[i] = stored[i];
}

/// For any alignment, and for linear light, which arithmetic bounds and memory does not.
template <class T, Formula F, int In, int Out>
__global__ void __launch_bounds__(kThreads)
    gray_singly(const T* __restrict__ in, T* __restrict__ out, std::size_t pixels, GraySpec spec,
                const std::uint32_t* table) {
  for (std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::size_t{gridDim.x} * kThreads) {
    gray_pixel<F, In, Out>(in + i * In, out + i * Out, spec, table);
  }
}

// Up to here one pixel a thread is sooner done, because runs leave multiprocessors idle.
constexpr std::size_t kFewPixels = 1 << 16;

template <class T, Formula F, int In, int Out>
void launch_case(GrayCase<T, F, In, Out>, const GraySpec& spec, const std::uint32_t* table,
                 const void* in, void* out, std::size_t pixels, cudaStream_t stream) {
  auto* kernel = gray_singly<T, F, In, Out>;
  std::size_t blocks = std::min(divide_up<std::size_t>(pixels, kThreads), kMostBlocks);
  if constexpr (F != Formula::linear) {
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out);
    const auto run_blocks = divide_up<std::size_t>(pixels, kThreads * Run<T, In>::kPixels);
    if (addresses % 16 == 0 && pixels > kFewPixels && run_blocks <= kMostBlocks) {
      kernel = gray_runs<T, F, In, Out>;
      blocks = run_blocks;
    }
  }
  launch(kernel, {static_cast<unsigned>(blocks), kThreads, stream}, static_cast<const T*>(in),
         static_cast<T*>(out), pixels, spec, table);
}

}  // namespace

void launch_gray(const GraySpec& spec, const std::uint32_t* table, const void* in, void* out,
                 std::size_t pixels, cudaStream_t stream) {
  if (pixels == 0) return;
  visit_gray_case(spec,
                  [&](auto which) { launch_case(which, spec, table, in, out, pixels, stream); });
}

}  // namespace grayhound::gpu
