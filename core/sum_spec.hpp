#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "core/dtype.hpp"

namespace grayhound {

/// What a sum kernel adds: the element type, and a fill value to leave out.
struct SumSpec {
  DType type = DType::f32;
  bool skips = false;
  std::uint64_t skipped_integer = 0;  ///< In two's complement.
  /// NaN, which equals nothing, unless `skips`.
  double skipped_float = std::numeric_limits<double>::quiet_NaN();
};

/// Leaves out the elements that `number` would be stored as: floats round it to their precision,
/// and an integer type that cannot hold it leaves out nothing. Throws UsageError for no number.
SumSpec sum_skipping(DType type, const std::string& number);

}  // namespace grayhound
