#pragma once

#include "gpu/runtime.hpp"

// What the kernels that count in shared memory have in common.
namespace grayhound::gpu {

/// The shared memory that a block's counters may take. The rest is L1, where loads in flight need
/// room.
inline unsigned counter_room_bytes() {
  return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) / 4 * 3;
}

/// The address of the block's dynamic shared memory. An address that has it added in advance saves
/// the loop an instruction for each access.
__device__ inline unsigned shared_start() {
  extern __shared__ uint4 dynamic_memory[];
  return static_cast<unsigned>(__cvta_generic_to_shared(dynamic_memory));
}

template <class T>
__device__ T& shared_at(unsigned address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// Counters that nothing reads.
inline constexpr std::size_t kDiscardBytes = 32 * sizeof(unsigned);

/// Before sm_80, lanes that increment the same counter take turns, so each gets its own.
__device__ inline unsigned discard_offset() {
#if __CUDA_ARCH__ >= 800
  return 0;
#else
  return threadIdx.x % 32 * sizeof(unsigned);
#endif
}

}  // namespace grayhound::gpu
