#include <cmath>
#include <cub/device/device_reduce.cuh>

#include "bench/kernels/harness.cuh"
#include "gpu/kernels.hpp"

namespace grayhound::bench {
namespace {

constexpr unsigned kThreads = 512;

/// Narrow: uniform in [0, 1). Wide: either sign, and exponents from -100 to 90.
__global__ void fill(float* data, std::size_t size, bool wide) {
  const std::size_t i = thread_index();
  if (i >= size) return;
  const std::uint64_t word = random_at(i);
  const auto exponent = static_cast<unsigned>(27 + (word >> 32) % 191);
  data[i] = wide ? __uint_as_float((word & 0x807fffff) | exponent << 23) : (word >> 40) * 0x1p-24F;
}

__device__ float block_sum(float value) {
  __shared__ float warps[32];
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = threadIdx.x < kThreads / 32 ? warps[threadIdx.x] : 0;
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
  return value;
}

/// Baseline: inexact, in one launch. The last block to finish adds the partials.
__global__ void __launch_bounds__(kThreads)
    inexact_sum(const float4* data, std::size_t vectors, float* partials, unsigned* finished,
                float* result) {
  __shared__ bool last;
  float total = 0;
#pragma unroll 4
  for (std::size_t i = thread_index(); i < vectors; i += std::size_t{gridDim.x} * kThreads) {
    const float4 vector = __ldcs(data + i);
    total += (vector.x + vector.y) + (vector.z + vector.w);
  }
  total = block_sum(total);
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = total;
    __threadfence();
    last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  total = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += kThreads) total += __ldcg(partials + i);
  total = block_sum(total);
  if (threadIdx.x == 0) *result = total;
}

void race_one(std::size_t size, bool wide) {
  DeviceBuffer input, output, gate, partials, scratch;
  auto* const data = input.reserve<float>(size * sizeof(float));
  auto* const exact = output.reserve<Accumulator>(sizeof(Accumulator));
  auto* const inexact = output.data<float>();
  check(cudaMemset(gate.reserve(sizeof(gpu::Gate)), 0, sizeof(gpu::Gate)), "clear the gate");
  fill<<<blocks_for(size, 256), 256>>>(data, size, wide);

  Accumulator expected;
  double magnitude = 0;
  for (const float value : download(data, size)) {
    const Decomposed parts = decompose(value);
    expected.add(parts.mantissa, parts.exponent);
    magnitude += std::abs(value);
  }
  const auto is_close = [&] {
    return std::abs(download(inexact, 1)[0] - expected.to_double()) < 1e-5 * magnitude;
  };

  std::size_t scratch_bytes = 0;
  const auto cub = [&] {
    check(cub::DeviceReduce::Sum(scratch.data(), scratch_bytes, data, inexact,
                                 static_cast<int>(size)),
          "run CUB");
  };
  cub();
  scratch.reserve(scratch_bytes);
  const unsigned blocks = std::min(gpu::multiprocessors() * 4, blocks_for(size / 4, kThreads));
  partials.reserve(blocks * sizeof(float));

  race(std::to_string(size) + " floats, " + (wide ? "wide" : "narrow"),
       {{"grayhound (exact)",
         [&] { gpu::launch_sum({}, data, {1, size}, 1, exact, gate.data<gpu::Gate>(), nullptr); },
         [&] { return download(exact, 1)[0].to_decimal() == expected.to_decimal(); }},
        {"Plain read", [&] { plain_read(data, size * sizeof(float)); }, {}},
        {"CUB (inexact)", cub, is_close},
        {"One launch (inexact)",
         [&] {
           inexact_sum<<<blocks, kThreads>>>(input.data<float4>(), size / 4, partials.data<float>(),
                                             gate.data<unsigned>(), inexact);
         },
         is_close}},
       exact, sizeof(Accumulator));
}

}  // namespace

void race_sums() {
  begin_table("Sum of float32");
  for (const std::size_t size :
       {1638400, 3276800, 6553600, 13107200, 26214400, 52428800, 1 << 29}) {
    for (const bool wide : {false, true}) race_one(size, wide);
  }
}

}  // namespace grayhound::bench
