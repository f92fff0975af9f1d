#pragma once

#include <memory>

#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io {

/// Reads a .npy or raw array as an image, or as a stack of them.
std::unique_ptr<ImageReader> read_array_image(Input& input, const ReadOptions& options, bool npy);

}  // namespace grayhound::io
