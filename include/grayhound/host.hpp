// The kernels on host memory. Each call runs on the calling thread and is safe beside any other:
// to use more cores, give each a part and merge the results.
#pragma once

#include <cstdint>
#include <span>

#include "grayhound/types.hpp"

namespace grayhound {

/// Writes one gray value for each pixel of `colour`. Throws std::invalid_argument unless `colour`
/// holds exactly `gray.size()` pixels, or if the two overlap.
void gray(std::span<const std::uint8_t> colour, std::span<std::uint8_t> gray,
          Pixel pixel = Pixel::rgb, Luma luma = Luma::bt601);
void gray(std::span<const std::uint16_t> colour, std::span<std::uint16_t> gray,
          Pixel pixel = Pixel::rgb, Luma luma = Luma::bt601);
void gray(std::span<const float> colour, std::span<float> gray, Pixel pixel = Pixel::rgb,
          Luma luma = Luma::bt601);

[[nodiscard]] Histogram histogram(std::span<const std::uint8_t> bytes);

/// Exact whatever the caller's rounding or flush-to-zero mode.
[[nodiscard]] ExactSum sum(std::span<const float> values);
[[nodiscard]] ExactSum sum(std::span<const double> values);

}  // namespace grayhound
