#pragma once

#include <algorithm>
#include <functional>

#include "io/bytes.hpp"

namespace grayhound::io::tiff {

/// Applies TIFF's horizontal predictor to a row of samples of one or two bytes.
inline void subtract_neighbours(Bytes row, std::size_t sample_bytes, std::size_t pixel_bytes,
                                std::uint8_t* to) {
  const auto subtract = [&]<class T>(T) {
    const auto* const samples = reinterpret_cast<const T*>(row.data());
    const std::size_t step = pixel_bytes / sizeof(T);
    std::transform(samples + step, samples + row.size() / sizeof(T), samples,
                   std::copy_n(samples, step, reinterpret_cast<T*>(to)), std::minus<T>{});
  };
  if (sample_bytes == 2) {
    subtract(std::uint16_t{});
  } else {
    subtract(std::uint8_t{});
  }
}

}  // namespace grayhound::io::tiff
