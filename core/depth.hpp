#pragma once

#include <cstddef>

#include "core/dtype.hpp"

namespace grayhound {

/// Scales samples between u8, u16 and f32 (white is 1), rounding to nearest. Floats that become
/// integers are clamped, and NaN becomes 0.
void convert_depth(DType from, const void* in, DType to, void* out, std::size_t samples);

}  // namespace grayhound
