#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/accumulator.hpp"

namespace grayhound {

/// The result of any part of a job. Parts merge by integer addition, so their order is free.
struct Tally {
  /// The slots of one histogram (see Binning) after another, one for each channel.
  std::vector<std::uint64_t> counts;
  Accumulator sum;
  std::int64_t float_inputs = 0;  ///< With none, the sum is an integer.
  std::int64_t alpha_inputs = 0;

  /// Grows `counts` to at least `size`.
  std::uint64_t* reserve_counts(std::size_t size) {
    counts.resize(std::max(counts.size(), size));
    return counts.data();
  }

  Tally& operator+=(const Tally& other) {
    std::uint64_t* mine = reserve_counts(other.counts.size());
    for (std::size_t i = 0; i < other.counts.size(); ++i) mine[i] += other.counts[i];
    sum += other.sum;
    float_inputs += other.float_inputs;
    alpha_inputs += other.alpha_inputs;
    return *this;
  }
};

}  // namespace grayhound
