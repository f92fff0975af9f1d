#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/dtype.hpp"

namespace grayhound::io {

/// A function from 0..1 to 0..1.
using UnitFunction = std::function<double(double)>;

/// A smooth function of floats, as a table with 256 steps for each power of two. It is good to a
/// small part of a 16-bit level.
class FloatTable {
 public:
  explicit FloatTable(const UnitFunction& function);

  /// Clips the value to 0..1 first. A NaN stays one.
  float operator()(float value) const {
    if (value >= 1) return entries_.back();
    if (value >= kLeast) {
      const std::uint32_t place = std::bit_cast<std::uint32_t>(value) - kLeastBits;
      const float* const below = &entries_[place / kStep];
      return below[0] + (below[1] - below[0]) * (static_cast<float>(place % kStep) / kStep);
    }
    return at_zero_ + (entries_[0] - at_zero_) * (std::max(value, 0.0F) / kLeast);
  }

 private:
  static constexpr float kLeast = 0x1p-24F;
  static constexpr auto kLeastBits = std::bit_cast<std::uint32_t>(kLeast);
  static constexpr std::uint32_t kStep = 1U << 15U;

  float at_zero_;
  std::vector<float> entries_;
};

/// Applies one function to every colour sample of a picture.
class LevelMap {
 public:
  LevelMap(DType type, const UnitFunction& function);

  [[nodiscard]] DType type() const { return type_; }
  /// An even number of channels ends with alpha, which is copied. `to` may be `from`.
  void apply(const std::byte* from, std::size_t pixels, int channels, std::byte* to) const;

 private:
  DType type_;
  std::vector<std::uint16_t> levels_;
  std::optional<FloatTable> floats_;
};

}  // namespace grayhound::io
