#pragma once

#include <memory>

#include "io/image/image.hpp"

namespace grayhound::engine {

/// If the stored numbers are scaled, this gives a reader of their values, in which a missing one is
/// NaN. Otherwise it gives the same reader back.
std::unique_ptr<io::ImageReader> read_values(std::unique_ptr<io::ImageReader> stored);

}  // namespace grayhound::engine
