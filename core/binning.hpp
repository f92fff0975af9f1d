#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/ordered_key.hpp"

namespace grayhound {

struct Range {
  double low;
  double high;  ///< Included, in the last bin.
  bool operator==(const Range&) const = default;

  /// The least that holds both. As in NumPy, it is 1 wide for equal ones, and 0 to 1 for none.
  static Range spanning(Number least, Number greatest);
  /// With the digits of a float type, so that an element that was stored as 0.7 lies within a range
  /// that begins at 0.7. Unchanged if the two ends would meet.
  [[nodiscard]] Range rounded_to(DType type) const;
};

/// A histogram has a slot for each bin, and then these.
enum Outside : std::uint8_t { kBelow, kAbove, kNan, kOutsideSlots };

/// Finds the slot of a value. Holds no memory, so that it can be a kernel's argument.
struct BinRule {
  Range range;
  double bins_per_unit;
  std::uint32_t bins;
  const double* edges;  ///< The lower edge of each bin.
};

template <class T>
GRAYHOUND_SHARED std::uint32_t slot_of(T element, const BinRule& rule) {
  auto value = static_cast<double>(widen(element));
  bool rounded = false;
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Rounding down, never up, keeps each comparison with an edge exact.
    constexpr double kPastEnd = std::is_signed_v<T> ? 0x1p63 : 0x1p64;
    if (value >= kPastEnd || static_cast<T>(value) > element) value = nextafter(value, -kPastEnd);
    rounded = static_cast<T>(value) != element;
  }
  if (std::isnan(value)) return rule.bins + kNan;
  if (value < rule.range.low) return rule.bins + kBelow;
  if (value > rule.range.high || (rounded && value == rule.range.high)) return rule.bins + kAbove;
  // The product can be off by a bin; the edges decide.
  const double guess = (value - rule.range.low) * rule.bins_per_unit;
  auto bin = guess < rule.bins ? static_cast<std::uint32_t>(guess) : rule.bins - 1;
  while (value < rule.edges[bin]) --bin;
  while (bin + 1 < rule.bins && value >= rule.edges[bin + 1]) ++bin;
  return bin;
}

/// Equal bins over a range, for elements of one type.
class Binning {
 public:
  static constexpr std::uint32_t kMostBins = 1U << 20U;

  /// The integer type's, or 0 to 1.
  static Range default_range(DType type);

  explicit Binning(DType type, std::uint32_t bins = 256, std::optional<Range> range = {});

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] std::size_t slots() const { return edges_.size() + kOutsideSlots; }
  [[nodiscard]] BinRule rule() const;
  [[nodiscard]] Range range() const { return range_; }
  /// The lower edge of a bin, or the top of the range for the number of bins.
  [[nodiscard]] double edge(std::size_t bin) const {
    return bin < edges_.size() ? edges_[bin] : range_.high;
  }
  /// For types of one or two bytes, the slot of each bit pattern.
  [[nodiscard]] const std::vector<std::uint32_t>& slot_by_pattern() const { return by_pattern_; }

 private:
  DType type_;
  Range range_;
  std::vector<double> edges_;
  std::vector<std::uint32_t> by_pattern_;
};

}  // namespace grayhound
