#pragma once

#include <optional>

#include "core/binning.hpp"
#include "core/digit_rule.hpp"
#include "core/luma.hpp"
#include "core/sum_spec.hpp"

namespace grayhound {

/// What to make of a run of pixels, for each of their channels. An array's pixels are its elements.
struct Reduction {
  enum class Sums : std::uint8_t { none, sum, moments };

  /// Of the values. Only the sums leave out its fill value.
  SumSpec spec;
  /// Sums::sum takes only one.
  int channels = 1;
  /// If set, the data has this spec's channels, and the values are its gray.
  std::optional<GraySpec> gray;
  Sums sums = Sums::none;
  /// The values are counted by one of these two, or by neither.
  const Binning* binning = nullptr;
  std::optional<DigitRule> digits;
  /// For the CPU: the binning's slots go to Tally::listed, and not to its counts.
  bool lists = false;

  /// Counts for each channel.
  [[nodiscard]] std::size_t slots() const {
    return binning != nullptr ? binning->slots() : digits ? digits->slots() : 0;
  }
  [[nodiscard]] std::size_t pixel_bytes() const {
    return gray ? gray->in_pixel_bytes() : size_of(spec.type) * channels;
  }
};

/// Rows of equal length that lie one after another, and get a result each.
struct Rows {
  /// A launch has no more rows than this.
  static constexpr std::size_t kMost = 65535;

  std::size_t count;
  std::size_t pixels;  ///< In each.
  /// For the GPU's launchers. Rows that lie a multiple of this many apart share their result.
  unsigned period = kMost;
};

}  // namespace grayhound
