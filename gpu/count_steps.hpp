#pragma once

#include "gpu/kernels.hpp"

// The launchers of the small kernels that work on the counts of a radix selection. Everything that
// they are given is in device memory.
namespace grayhound::gpu {

/// Adds the elements that launch_key_histogram() has counted to `moments`. It then clears the
/// counts of those that are not finite, which leaves the counts of the leading digits.
void launch_counted_moments(DType type, std::uint64_t* counts, DeviceMoments* moments,
                            cudaStream_t stream);

/// Finishes each search in the counts of a digit.
void launch_digit_search(const std::uint64_t* counts, int bits, std::span<DigitSearch> searches,
                         cudaStream_t stream);

}  // namespace grayhound::gpu
