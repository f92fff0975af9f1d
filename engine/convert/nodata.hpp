#pragma once

#include <string>

#include "core/luma.hpp"
#include "io/image/image.hpp"

namespace grayhound::engine {

/// The value that the missing pixels of `stored` have once they are gray, and of type `depth`.
std::string gray_nodata(const io::ImageInfo& stored, const Weights& weights, DType depth);

}  // namespace grayhound::engine
