#include "core/binning.hpp"

#include <algorithm>

namespace grayhound {
namespace {

Range default_range(DType type) {
  if (is_float(type)) return {0, 1};
  const double values = std::ldexp(1.0, 8 * static_cast<int>(size_of(type)));
  return is_signed_integer(type) ? Range{-values / 2, values / 2} : Range{0, values};
}

}  // namespace

Binning::Binning(DType type, std::uint32_t bins, std::optional<Range> range)
    : type_(type), range_(range.value_or(default_range(type))), edges_(bins, range_.low) {
  for (std::uint32_t bin = 1; bin < bins; ++bin) {
    // One division, at the end, gives round ranges round edges: 0.3 and not 3 * 0.1.
    const double edge = (range_.low * (bins - bin) + range_.high * bin) / bins;
    edges_[bin] = std::max(edge, edges_[bin - 1]);
  }
  visit_dtype(type, [this, bin_rule = rule()]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      using Pattern = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;
      by_pattern_.resize(std::size_t{1} << 8 * sizeof(T));
      for (std::size_t i = 0; i < by_pattern_.size(); ++i) {
        by_pattern_[i] = slot_of(bits_as<T>(static_cast<Pattern>(i)), bin_rule);
      }
    }
  });
}

BinRule Binning::rule() const {
  const auto bins = static_cast<std::uint32_t>(edges_.size());
  return {range_, bins / (range_.high - range_.low), bins, edges_.data()};
}

void Binning::add_byte_counts(const std::uint64_t* patterns, std::uint64_t* slots) const {
  for (std::size_t i = 0; i < 256; ++i) slots[by_pattern_[i]] += patterns[i];
}

}  // namespace grayhound
