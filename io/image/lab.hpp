#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.hpp"

namespace grayhound::io {

/// CIELAB under D50 as sRGB samples of u8 or u16, with white kept white and the rest clipped.
std::array<std::uint16_t, 3> lab_to_srgb(double lightness, double a, double b, DType type);

}  // namespace grayhound::io
