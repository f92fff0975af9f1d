#pragma once

#include <cuda/atomic>

#include "gpu/kernels.hpp"

// The first block to start clears the result, and every block makes sure of that before it merges.
// By then the clear is long done, so it costs next to nothing, where a memset costs a microsecond.
// Blocks only ever wait for one that is already running, so any grid size is safe.
// With a null gate, nothing is cleared.
namespace grayhound::gpu {

using Word = unsigned long long;

/// Every thread of a block calls this before it starts on the data.
__device__ inline void clear_if_first(Gate* gate, Word* result, int words) {
  if (gate == nullptr || threadIdx.x >= 32) return;
  unsigned ticket = 0;
  if (threadIdx.x == 0) ticket = atomicInc(&gate->arrived, gridDim.x - 1);
  if (__shfl_sync(~0U, ticket, 0) != 0) return;
#pragma unroll 1
  for (int i = threadIdx.x; i < words; i += 32) result[i] = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device>(gate->open)
        .store(gridDim.x, cuda::memory_order_release);
  }
}

/// A block-wide barrier, after which the block may add to the result.
__device__ inline void sync_and_await_clear(Gate* gate) {
  if (gate != nullptr && threadIdx.x == 0) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> open(gate->open);
    while (open.load(cuda::memory_order_acquire) == 0) {
    }
    atomicAdd(&gate->open, ~0U);
  }
  __syncthreads();
}

}  // namespace grayhound::gpu
