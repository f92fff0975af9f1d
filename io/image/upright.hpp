#pragma once

#include <memory>

#include "io/image/image.hpp"

namespace grayhound::io {

/// The size and metadata of an image once its orientation is applied.
ImageInfo upright(const ImageInfo& stored);

/// A writer that takes pixels as they are stored, and hands them to `next` upright. It holds the
/// whole image, unless that is upright already.
std::unique_ptr<ImageWriter> write_upright(std::unique_ptr<ImageWriter> next);

}  // namespace grayhound::io
