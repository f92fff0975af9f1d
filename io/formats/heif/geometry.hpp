#pragma once

#include "io/formats/heif/container.hpp"

namespace grayhound::io::heif {

/// The part of a coded image that is shown, and how it is then turned.
struct Geometry {
  std::uint64_t left = 0, top = 0, width = 0, height = 0;
  int orientation = 1;  ///< As in EXIF.
};

/// Follows an image's crops, rotations and mirrors in their order.
Geometry geometry_of(const Item& image, std::uint64_t width, std::uint64_t height);

}  // namespace grayhound::io::heif
