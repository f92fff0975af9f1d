#include "gpu/jpeg/fused.hpp"

#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

// The decoder feeds some 12 billion pixels a second, a small part of what one pixel a thread does.
constexpr int kThreads = 256;
constexpr std::size_t kPixelsPerBlock = 1 << 14;

template <Formula F>
__global__ void __launch_bounds__(kThreads)
    fuse(const FusedPicture* pictures, JpegRequest request, const std::uint32_t* table) {
  __shared__ unsigned counts[3 * 256];
  const FusedPicture picture = pictures[blockIdx.y];
  const JpegLayout& layout = picture.layout;
  const int counters = request.counted_channels * 256;
  for (int i = threadIdx.x; i < counters; i += kThreads) counts[i] = 0;
  __syncthreads();

  for (int y = blockIdx.x; y < layout.height; y += gridDim.x) {
    for (int x = threadIdx.x; x < layout.width; x += kThreads) {
      const auto [rgb, gray] =
          jpeg_pixel<F>(layout, picture.y, picture.cb, picture.cr, x, y, request.weights, table);
      const Placement& to = picture.placement;
      if (request.keeps_pixels) picture.gray[to.origin + x * to.x_step + y * to.y_step] = gray;
      if (request.counted_channels == 1) atomicAdd(counts + gray, 1U);
      if (request.counted_channels == 3) {
#pragma unroll
        for (int channel = 0; channel < 3; ++channel)
          atomicAdd(counts + channel * 256 + rgb[channel], 1U);
      }
    }
  }

  __syncthreads();
  for (int i = threadIdx.x; i < counters; i += kThreads) {
    if (counts[i] != 0) atomicAdd(picture.counts + i, counts[i]);
  }
}

}  // namespace

void launch_fused(const FusedPicture* pictures, unsigned count, std::size_t most_pixels,
                  const JpegRequest& request, const std::uint32_t* table, cudaStream_t stream) {
  const dim3 blocks(static_cast<unsigned>(divide_up(most_pixels, kPixelsPerBlock)), count);
  visit_formula(request.weights.formula, [&](auto formula) {
    launch(fuse<decltype(formula)::value>, blocks, kThreads, stream, pictures, request, table);
  });
}

}  // namespace grayhound::gpu
