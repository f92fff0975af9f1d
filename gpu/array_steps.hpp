#pragma once

#include "gpu/kernels.hpp"

// The launchers of the small kernels that come before and after the reduction of an array.
namespace grayhound::gpu {

/// Copies `bytes` from the host as arguments of kernels. Unlike a copy from host memory, that never
/// waits, and a graph keeps the bytes. `to` is aligned to 4, and the size is a multiple of that.
void launch_upload(std::span<const std::byte> bytes, void* to, cudaStream_t stream);

/// Copies all pixels of some rows to contiguous memory.
void launch_gather(const ReductionLayout& layout, std::size_t first_row, std::size_t rows, void* to,
                   cudaStream_t stream);

/// Writes sum_result() of each sum.
void launch_sum_results(DType type, const Accumulator* sums, std::size_t count,
                        std::int64_t* results, cudaStream_t stream);

/// Writes short_sum_result() of each result, with a thread for each.
void launch_short_sums(const ReductionLayout& layout, std::int64_t* results, cudaStream_t stream);

}  // namespace grayhound::gpu
