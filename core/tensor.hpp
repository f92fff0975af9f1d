// The last step of reading a picture into a caller's array: its levels get the array's type and
// layout, and may be normalised. Host and device share the arithmetic, which is that of
// torchvision's to_tensor() and normalize().
#pragma once

#include <cstdint>

#include "core/levels.hpp"

namespace grayhound {

/// The pixels of an upright picture, without gaps.
struct Pixels {
  const void* data = nullptr;
  DType type = DType::u8;     ///< This is u8, u16 or f32.
  std::uint8_t channels = 1;  ///< A single channel stands for all three of an RGB tensor.
  bool is_planar = false;
};

struct TensorFormat {
  DType type = DType::u8;  ///< This is u8, u16 or a float.
  int channels = 1;
  bool is_planar = false;
  float mean[3] = {0, 0, 0};
  float std[3] = {1, 1, 1};
};

template <class Element, class Level>
GRAYHOUND_SHARED Element tensor_element(Level level, int channel, const TensorFormat& format) {
  if constexpr (std::is_integral_v<Element>) {
    return scale_level<Element>(level);
  } else {
    const auto unit = scale_level<float>(level);
    return narrow<Element>(canonical((unit - format.mean[channel]) / format.std[channel]));
  }
}

/// Calls `visitor` with a zero of the type of a tensor's elements.
template <class Visitor>
void visit_element_type(DType type, const Visitor& visitor) {
  visit_dtype(type, [&]<class T>(T zero) {
    if constexpr (!std::is_integral_v<T> || (std::is_unsigned_v<T> && sizeof(T) <= 2))
      visitor(zero);
  });
}

}  // namespace grayhound
