#pragma once

#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io {

struct EmbeddedPicture {
  Extent place;
  std::uint64_t pixels;
  /// If not, `place` ends where its data stops making sense.
  bool is_whole;
};

/// The colour JPEGs and PNGs anywhere in `data`, in order. They are found by their own structure,
/// so it does not matter whether anything points at them.
std::vector<EmbeddedPicture> colour_pictures_in(Bytes data);

}  // namespace grayhound::io
