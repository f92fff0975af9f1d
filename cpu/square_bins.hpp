#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/moments.hpp"

namespace grayhound::cpu {

/// Sums the squares of finite floats of any spread as integers, in a bin for each exponent.
class SquareBins {
 public:
  /// The square of a mantissa has 106 bits, which leaves a bin room for this many.
  static constexpr std::size_t kMostHeld = std::size_t{1} << 22U;

  template <class Float>
  void add(const Float* values, std::size_t size) {
    // Most float32 data never gets here, and so never pays for the table.
    bins_.resize(2048);
    __uint128_t* const bins = bins_.data();
    for (std::size_t i = 0; i < size; ++i) {
      const Decomposed parts = decompose(std::abs(values[i]));
      const auto mantissa = static_cast<std::uint64_t>(parts.mantissa);
      bins[parts.exponent - kLeastExponent] += __uint128_t{mantissa} * mantissa;
    }
  }

  void add_to(SquareSum& total) const {
    for (std::size_t i = 0; i < bins_.size(); ++i) {
      if (bins_[i] != 0) total.add(bins_[i], 2 * (static_cast<int>(i) + kLeastExponent));
    }
  }

 private:
  static constexpr int kLeastExponent = -1074;

  std::vector<__uint128_t> bins_;
};

}  // namespace grayhound::cpu
