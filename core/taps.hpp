// The weights of one pass of a resize. They are always computed on the host, in doubles and in the
// order of Pillow's operations, because one differing bit in a weight can change a pixel.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/framing.hpp"
#include "core/portable.hpp"

namespace grayhound {

/// The source pixels under the filter for one output pixel. `first` counts from FrameAxis::first.
struct alignas(8) TapWindow {
  std::uint32_t first, count;
};

/// The weights of two neighbouring bytes, with 22 bits after the point. Both devices multiply pairs
/// of 16-bit numbers in one instruction, so each weight is split into high * 2^11 + low.
struct alignas(8) WeightPair {
  static constexpr int kFractionBits = 22;
  static constexpr int kLowBits = 11;

  /// Each holds two signed 16-bit numbers. That of the first byte is in the lower half.
  std::uint32_t high, low;

  /// Gives the byte that the sums of the two kinds of product make.
  GRAYHOUND_SHARED static std::uint32_t level_of(int high_sum, int low_sum) {
    const int level =
        (high_sum * (1 << kLowBits) + low_sum + (1 << (kFractionBits - 1))) >> kFractionBits;
    if (level < 0) return 0;
    return level > 255 ? 255 : static_cast<std::uint32_t>(level);
  }
};

/// `Weight` is WeightPair for bytes, and double for all other samples. The last pair of a window
/// with an odd count covers one pixel more, with a weight of 0.
template <class Weight>
struct Taps {
  /// There is one for each pixel that is kept. Neither their starts nor their ends ever go back.
  std::vector<TapWindow> windows;
  /// Each window has `stride` of these.
  std::vector<Weight> weights;
  std::uint32_t stride = 0;

  /// These give the span of the source pixels that are used.
  [[nodiscard]] std::uint32_t begin() const { return windows.front().first; }
  [[nodiscard]] std::uint32_t end() const { return windows.back().first + windows.back().count; }
};

/// An axis that is not scaled gets weights that copy its pixels.
Taps<double> real_taps(const FrameAxis& axis, Filter filter);

/// The sizes of a data set repeat, so the results are kept up to a limit. Thread-safe.
std::shared_ptr<const Taps<WeightPair>> byte_taps(const FrameAxis& axis, Filter filter);

/// Gives the most source pixels that lie under the filter at once.
std::uint32_t most_taps(const FrameAxis& axis, Filter filter);

}  // namespace grayhound
