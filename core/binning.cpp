#include "core/binning.hpp"

#include <algorithm>

namespace grayhound {

Range Binning::default_range(DType type) {
  if (is_float(type)) return {0, 1};
  const double values = std::ldexp(1.0, 8 * static_cast<int>(size_of(type)));
  return is_signed_integer(type) ? Range{-values / 2, values / 2} : Range{0, values};
}

Binning::Binning(DType type, std::uint32_t bins, std::optional<Range> range)
    : type_(type), range_(range.value_or(default_range(type))), edges_(bins, range_.low) {
  // A power of two changes no digit, and keeps the products finite.
  const double scale = std::max(-range_.low, range_.high) > 1e300 ? 0x1p32 : 1;
  const double low = range_.low / scale, high = range_.high / scale;
  for (std::uint32_t bin = 1; bin < bins; ++bin) {
    // One division, at the end, gives round ranges round edges: 0.3 and not 3 * 0.1.
    const double edge = (low * (bins - bin) + high * bin) / bins * scale;
    edges_[bin] = std::max(edge, edges_[bin - 1]);
  }
  visit_dtype(type, [this, bin_rule = rule()]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      by_pattern_.resize(std::size_t{1} << 8 * sizeof(T));
      for (std::size_t i = 0; i < by_pattern_.size(); ++i) {
        by_pattern_[i] = slot_of(bits_as<T>(static_cast<KeyOf<T>>(i)), bin_rule);
      }
    }
  });
}

Range Range::spanning(Number least, Number greatest) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  if (least > greatest) return {0, 1};
  const Number margin = least == greatest ? 0.5 : 0;
  Range range{static_cast<double>(least - margin), static_cast<double>(greatest + margin)};
  const bool empty = range.low == range.high;
  if (empty || range.low > least) range.low = std::nextafter(range.low, -kLargest);
  if (empty || range.high < greatest) range.high = std::nextafter(range.high, kLargest);
  return range;
}

Range Range::rounded_to(DType type) const {
  const Range rounded{round_to_precision(type, low), round_to_precision(type, high)};
  return rounded.low < rounded.high ? rounded : *this;
}

BinRule Binning::rule() const {
  const auto bins = static_cast<std::uint32_t>(edges_.size());
  return {range_, bins / (range_.high - range_.low), bins, edges_.data()};
}

}  // namespace grayhound
