#pragma once

#include "gpu/kernels.hpp"

// The launchers of the small kernels that come before or after the reduction of an array.
namespace grayhound::gpu {

/// Copies `bytes` from the host as arguments of kernels. Unlike a copy from host memory, that never
/// waits, and a graph keeps the bytes. `to` is aligned to 4, and the size is a multiple of that.
void launch_upload(std::span<const std::byte> bytes, void* to, cudaStream_t stream);

/// Copies all pixels of some rows to contiguous memory.
void launch_gather(const ReductionLayout& layout, std::size_t first_row, std::size_t rows, void* to,
                   cudaStream_t stream);

/// Writes gray_of_one() of each pixel's first sample. There must be a pixel.
void launch_pass_gray(const ImageLayout& image, void* out, cudaStream_t stream);

}  // namespace grayhound::gpu
