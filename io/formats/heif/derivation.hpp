#pragma once

#include "io/formats/heif/layout.hpp"

namespace grayhound::io::heif {

/// What an image item shows, in terms of the coded images that it is derived from.
struct Derivation {
  /// It has at least one tile.
  Layout colour;
  /// It has the turn of `colour`, but may have another size. Where it has no tile, it is opaque.
  std::optional<Layout> alpha;
  bool premultiplied = false;
  Bytes profile;
};

/// Follows grids, identity items and alpha down to the coded images, and decodes nothing. Throws
/// FileError if one of these items is damaged, or needs a property that is not known.
Derivation derive(const Items& items, std::uint32_t image);

}  // namespace grayhound::io::heif
