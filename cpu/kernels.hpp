#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/layout.hpp"
#include "core/packing.hpp"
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

/// Sets the mark to 1 for each pixel whose first `compared` channels are all missing in one way.
/// They then all hold the same fill, or are all NaN, or all lie outside the limits.
void mark_missing(const MissingNumbers& missing, const void* data, std::size_t pixels, int channels,
                  int compared, std::uint8_t* marks);

std::size_t count_marks(const std::uint8_t* marks, std::size_t size);

/// Copies the elements that are neither a fill nor outside the limits, and returns their number.
/// There must be a fill or a limit. NaNs are copied too. `to` has room for all.
std::size_t copy_valid(const MissingNumbers& missing, const void* data, std::size_t elements,
                       void* to);

/// Writes the value of every `stride`th stored number, at the same stride.
void unpack(const Packing& packing, DType type, const void* data, std::size_t count, int stride,
            double* values);

/// Copies the items whose byte in `missing` is 0, and returns their number. `to` has room for all.
std::size_t copy_present(const void* data, std::size_t items, std::size_t item_bytes,
                         const std::uint8_t* missing, void* to);

/// Adds to the counts of `total`, but not to its sum.
void count_not_finite(DType type, const void* data, std::size_t elements,
                      const std::uint8_t* missing, Accumulator& total);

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
