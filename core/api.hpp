#pragma once

#include <cstddef>

#include "core/luma.hpp"
#include "grayhound/types.hpp"

// What the host and device halves of the public interface share.
namespace grayhound {

/// Throws UsageError for a value that is none of the enumerators.
GraySpec gray_spec(DType type, Pixel pixel, Luma luma);

/// Throws UsageError if a gray kernel's input and output would overlap.
void require_apart(const GraySpec& spec, const void* colour, const void* gray, std::size_t pixels);

}  // namespace grayhound
