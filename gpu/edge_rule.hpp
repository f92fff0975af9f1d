#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/dtype.hpp"

namespace grayhound::gpu {

/// A BinRule that finds the edge nearest to a value in float arithmetic, and then compares the two
/// exactly. Unlike a FloatBinRule, it is as quick for values on the edges as for any others.
///
/// Edge 0 lies a bin below the range, and its threshold is the type's lowest value. The cell of a
/// value is its nearest edge, plus one if it reaches that edge's threshold. So the cells are NaN,
/// below the range, the bins, and above the range.
struct EdgeRule {
  /// A block keeps the thresholds in shared memory, beside its counters.
  static constexpr std::uint32_t kMostBins = 4096;

  /// These two bring edge 0 to 0, and the last edge to 1.
  float scale, offset;
  /// Edges above all values of an integer type are left out.
  std::uint32_t last_edge;
  /// For each edge, the least value of the widened type that lies beyond it.
  const void* thresholds;

  /// Never falls as the value rises, and is the same on the host and the device. Only the device
  /// takes NaN, and gives edge 0 for it.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t nearest_edge(float value) const {
#ifdef __CUDA_ARCH__
    // An integer's bits are a subnormal float, so the bits of the product are a rounded integer.
    return __float_as_uint(__saturatef(fmaf(value, scale, offset)) * __uint_as_float(last_edge));
#else
    const double place = std::clamp(std::fma(value, scale, offset), 0.0F, 1.0F);
    return static_cast<std::uint32_t>(std::lrint(place * last_edge));
#endif
  }
};

}  // namespace grayhound::gpu
