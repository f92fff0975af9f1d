#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "core/luma.hpp"

// Sample arithmetic that several readers need.
namespace grayhound::io {

/// Stretches 0..`most` over the whole range of T, rounding to nearest. `value` is at most `most`.
template <std::integral T>
T rescale(std::uint32_t value, std::uint32_t most) {
  return static_cast<T>((value * kWhite<T> + most / 2) / most);
}

/// R = (1 - C)(1 - K), given the two complements.
template <class T>
T ink_to_light(T no_ink, T no_black) {
  return flatten(no_ink, no_black, false);
}

/// Undoes premultiplied alpha, which is each pixel's last sample.
template <class T>
void unpremultiply(T* samples, std::size_t pixels, int channels) {
  for (std::size_t i = 0; i < pixels; ++i, samples += channels) {
    const T alpha = samples[channels - 1];
    for (int channel = 0; channel + 1 < channels && alpha > 0; ++channel) {
      if constexpr (std::is_integral_v<T>) {
        samples[channel] = rescale<T>(std::min(samples[channel], alpha), alpha);
      } else {
        samples[channel] /= alpha;
      }
    }
  }
}

}  // namespace grayhound::io
