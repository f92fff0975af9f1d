#pragma once

#include <cstddef>
#include <cstdint>

#include "core/accumulator.hpp"
#include "core/binning.hpp"
#include "core/luma.hpp"
#include "core/sum_spec.hpp"

// The kernels on one core. Pointers are aligned to their element. Results are added to.
namespace grayhound::cpu {

void gray(const GraySpec& spec, const void* in, void* out, std::size_t pixels);

void count_bytes(const std::uint8_t* data, std::size_t size, std::uint64_t* counts);

/// `slots` has the binning's slots for each channel.
void count(const Binning& binning, int channels, const void* data, std::size_t pixels,
           std::uint64_t* slots);

void sum(const SumSpec& spec, const void* data, std::size_t elements, Accumulator& total);

}  // namespace grayhound::cpu
