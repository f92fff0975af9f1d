#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace grayhound {

/// Whether an EXIF orientation, 1 to 8, swaps width and height.
GRAYHOUND_SHARED bool is_transposed(int orientation) { return orientation >= 5; }

/// Where a stored pixel belongs in the upright picture: index origin + x * x_step + y * y_step.
struct Placement {
  std::int64_t origin, x_step, y_step;
};

/// `width` and `height` are the stored ones. Each upright row ends in `padding` unused pixels.
inline Placement placement_of(int orientation, std::int64_t width, std::int64_t height,
                              std::int64_t padding = 0) {
  const bool x_reversed =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool y_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::int64_t x_step = is_transposed(orientation) ? height + padding : 1;
  const std::int64_t y_step = is_transposed(orientation) ? 1 : width + padding;
  return {(x_reversed ? (width - 1) * x_step : 0) + (y_reversed ? (height - 1) * y_step : 0),
          x_reversed ? -x_step : x_step, y_reversed ? -y_step : y_step};
}

}  // namespace grayhound
