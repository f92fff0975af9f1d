#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/binning.hpp"

namespace grayhound::gpu {

/// A BinRule in float arithmetic, for the types whose values are all floats. It numbers cells:
/// below the range, then the bins, then above it.
struct FloatBinRule {
  struct Guess {
    std::uint32_t cell;
    float distance;  ///< From the cell's middle, in cells.
  };

  /// These two bring the middle of the first cell to 0, and that of the last to 1.
  float scale, offset;
  float last_cell;
  /// A guess that is nearer than this to its cell's middle is right. Others may be one cell off.
  float sure_distance;
  const float* thresholds;  ///< The least value in each cell.

  /// Never falls as the value rises, and is the same on the host and the device.
  [[nodiscard]] GRAYHOUND_SHARED Guess guess(float value) const {
    constexpr float kRounder = 0x1p23F;
#ifdef __CUDA_ARCH__
    const float place = __saturatef(fmaf(value, scale, offset));
#else
    const float place = std::fmin(std::fmax(std::fma(value, scale, offset), 0.0F), 1.0F);
#endif
    const float rounded = fmaf(place, last_cell, kRounder);
    return {bits_as<std::uint32_t>(rounded) - bits_as<std::uint32_t>(kRounder),
            fmaf(place, last_cell, kRounder - rounded)};
  }

  /// Not for NaN.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t cell_of(float value) const {
    auto [cell, distance] = guess(value);
    if (fabsf(distance) >= sure_distance) {
      cell += distance > 0 ? 1 : 0;
      cell -= value < thresholds[cell] ? 1 : 0;
    }
    return cell;
  }
};

struct FloatBins {
  FloatBinRule rule;  ///< Without its thresholds.
  std::vector<float> thresholds;
};

/// Tries the guess on both sides of every edge. Gives nothing if it can be further off than a cell,
/// or if the type has values that are no floats.
std::optional<FloatBins> float_bins_for(const Binning& binning);

}  // namespace grayhound::gpu
