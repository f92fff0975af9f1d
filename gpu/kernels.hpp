#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/accumulator.hpp"
#include "core/binning.hpp"
#include "core/luma.hpp"
#include "core/sum_spec.hpp"

// Launchers. Every pointer is a device pointer, aligned to its element. None allocates or waits,
// and each overwrites its result.
namespace grayhound::gpu {

/// Lets a kernel clear its own result, which saves a launch (see gate.cuh). Zero it once: kernels
/// leave it zero. Launches that may overlap need a gate each.
struct Gate {
  unsigned arrived;
  unsigned open;
};

/// `table` is a copy of srgb::table() where spec.needs_table().
void launch_gray(const GraySpec& spec, const std::uint32_t* table, const void* in, void* out,
                 std::size_t pixels, cudaStream_t stream);

/// Writes 256 counts.
void launch_byte_histogram(const std::uint8_t* data, std::size_t size, std::uint64_t* counts,
                           Gate* gate, cudaStream_t stream);

/// Writes the rule's slots for each channel.
void launch_binned_histogram(DType type, const BinRule& rule, int channels, const void* data,
                             std::size_t pixels, std::uint64_t* counts, cudaStream_t stream);

/// The result's limbs are not carried.
void launch_sum(const SumSpec& spec, const void* data, std::size_t elements, Accumulator* result,
                Gate* gate, cudaStream_t stream);

}  // namespace grayhound::gpu
