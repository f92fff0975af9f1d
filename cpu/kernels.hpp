#pragma once

#include <cstddef>
#include <cstdint>

#include "core/reduction.hpp"
#include "core/tally.hpp"

// The kernels on one core. Pointers are aligned to their element. Results are added to.
namespace grayhound::cpu {

void gray(const GraySpec& spec, const void* in, void* out, std::size_t pixels);

/// For pixels whose channels lie `plane_bytes` apart. Any alpha is ignored.
void gray_planes(const GraySpec& spec, const void* in, std::ptrdiff_t plane_bytes, void* out,
                 std::size_t pixels);

/// Copies one channel of interleaved pixels.
void gather(DType type, const void* data, std::size_t pixels, int channels, int channel, void* to);

void count_bytes(const std::uint8_t* data, std::size_t size, std::uint64_t* counts);

/// `slots` has the binning's slots for each channel.
void count(const Binning& binning, int channels, const void* data, std::size_t pixels,
           std::uint64_t* slots);

/// `slots` has the rule's slots for each channel.
void count_digits(DType type, const DigitRule& rule, int channels, const void* data,
                  std::size_t pixels, std::uint64_t* slots);

void sum(const SumSpec& spec, const void* data, std::size_t elements, Accumulator& total);

void add_moments(const SumSpec& spec, const void* data, std::size_t elements, Moments& total);

/// Runs the kernels that a reduction needs. With a `channel`, the data holds that one alone.
void reduce(const Reduction& reduction, const void* data, std::size_t pixels,
            std::optional<int> channel, Tally& total);

}  // namespace grayhound::cpu
