#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/layout.hpp"
#include "core/moments.hpp"
#include "core/reduction.hpp"
#include "gpu/binning_table.hpp"

// Launchers. Every pointer is a device pointer, aligned to its element. None allocates or waits.
// Reductions add to their results, which lie row after row and, in a row, channel after channel.
// Given a gate, which is for one row, they overwrite them instead. Limbs are not carried.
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

/// For three planes that are contiguous, and for any other strides. Any alpha is ignored.
void launch_strided_gray(const GraySpec& spec, const std::uint32_t* table, const ImageLayout& image,
                         void* out, cudaStream_t stream);

/// Has 256 counts.
void launch_byte_histogram(const std::uint8_t* data, std::size_t size, std::uint64_t* counts,
                           Gate* gate, cudaStream_t stream);

void launch_histogram(const DeviceBinning& binning, const void* data, Rows rows, int channels,
                      std::uint64_t* counts, cudaStream_t stream);

/// Whether launch_gray_histogram() takes these, and so saves writing the gray to memory.
bool counts_gray(const DeviceBinning& binning, const GraySpec& spec);

void launch_gray_histogram(const DeviceBinning& binning, const GraySpec& spec, const void* data,
                           Rows rows, std::uint64_t* counts, cudaStream_t stream);

/// Unless the digit is the whole key, it also sets each bit of `set_bits` that is set in some
/// element. That pointer may be null.
void launch_digit_histogram(DType type, const DigitRule& rule, const void* data, Rows rows,
                            int channels, std::uint64_t* counts, std::uint64_t* set_bits,
                            cudaStream_t stream);

/// Has a count for each key of a type of up to 16 bits, whether its element is finite or not.
void launch_key_histogram(DType type, const void* data, Rows rows, std::uint64_t* counts,
                          cudaStream_t stream);

void launch_sum(const SumSpec& spec, const void* data, Rows rows, int channels,
                Accumulator* results, Gate* gate, cudaStream_t stream);

/// Moments in a form that is all zeros when empty.
struct DeviceMoments {
  Accumulator sum;
  SquareSum squares;
  /// Keys of widened elements: the complement of the least, and the greatest.
  std::uint64_t extremes[2];

  /// For a copy in host memory.
  [[nodiscard]] Moments of_type(DType type) const;
};

void launch_moments(const SumSpec& spec, const void* data, Rows rows, int channels,
                    DeviceMoments* results, cudaStream_t stream);

}  // namespace grayhound::gpu
