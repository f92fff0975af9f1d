#pragma once

#include <memory>

#include "core/orientation.hpp"
#include "io/image/image.hpp"

namespace grayhound::io {

/// The size and metadata of an image once its orientation is applied.
ImageInfo upright(const ImageInfo& stored);

/// Copies the next stored rows to their places in the upright picture, and moves `where` past them.
void place_upright(const std::byte* from, std::size_t pixel_bytes, std::uint64_t width,
                   std::uint64_t rows, Placement& where, std::byte* to);

/// A writer that takes pixels as they are stored, and hands them to `next` upright. It holds the
/// whole image, unless that is upright already.
std::unique_ptr<ImageWriter> write_upright(std::unique_ptr<ImageWriter> next);

}  // namespace grayhound::io
