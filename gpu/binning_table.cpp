#include "gpu/binning_table.hpp"

#include <algorithm>
#include <limits>

namespace grayhound::gpu {
namespace {

/// Gives the least Value that is at least `bound`, or nothing if an integer type has none.
template <class Value>
std::optional<Value> least_from(Number bound) {
  using Limits = std::numeric_limits<Value>;
  if constexpr (std::is_integral_v<Value>) {
    if (bound > Limits::max()) return std::nullopt;
    return static_cast<Value>(std::max<Number>(std::ceil(bound), Limits::min()));
  } else {
    const auto nearest =
        static_cast<Value>(std::clamp<Number>(bound, Limits::lowest(), Limits::max()));
    return nearest < bound ? std::nextafter(nearest, Limits::infinity()) : nearest;
  }
}

template <class Value>
std::vector<Value> thresholds_of(const BinRule& rule) {
  using Limits = std::numeric_limits<Value>;
  std::vector<Value> thresholds{Limits::has_infinity ? -Limits::infinity() : Limits::min()};
  // The top of the range belongs to the last bin.
  const Number above = std::nextafter(Number{rule.range.high}, HUGE_VALL);
  for (std::uint32_t bin = 0; bin <= rule.bins; ++bin) {
    const std::optional<Value> least = least_from<Value>(bin < rule.bins ? rule.edges[bin] : above);
    if (!least) break;
    thresholds.push_back(*least);
  }
  return thresholds;
}

/// Tries the rule on both sides of every edge, and gives nothing if floats are too coarse for it.
template <class Value>
std::optional<EdgeRule> edge_rule_for(const BinRule& exact, const std::vector<Value>& thresholds) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto last_edge = static_cast<std::uint32_t>(thresholds.size() - 1);
  if (last_edge == 0) return std::nullopt;
  const double scale = exact.bins_per_unit / last_edge;
  const double offset = 1.0 / last_edge - exact.range.low * scale;
  const bool fits = scale > 1 / kLargest && scale < kLargest && std::abs(offset) < kLargest;
  if (!fits) return std::nullopt;
  const EdgeRule rule{static_cast<float>(scale), static_cast<float>(offset), last_edge};
  for (std::uint32_t edge = 1; edge <= last_edge; ++edge) {
    const Value first = thresholds[edge];
    if (rule.nearest_edge(static_cast<float>(first)) < edge) return std::nullopt;
    if (first == thresholds[0]) continue;
    // The key before that of 0 is that of -0, which is no less.
    const auto before =
        element_of_key<Value>(key_of(first == 0 ? static_cast<Value>(-0.0) : first) - 1);
    if (rule.nearest_edge(static_cast<float>(before)) > edge) return std::nullopt;
  }
  return rule;
}

}  // namespace

BinningTable::BinningTable(const Binning& binning) : binning_(binning) {
  visit_dtype(binning.type(), [&]<class T>(T) {
    if constexpr (kTakesEdgeRule<T>) {
      if (binning.rule().bins > EdgeRule::kMostBins) return;
      const auto thresholds = thresholds_of<Widened<T>>(binning.rule());
      const auto bytes = std::as_bytes(std::span(thresholds));
      edges_ = edge_rule_for(binning.rule(), thresholds);
      edge_thresholds_.assign(bytes.begin(), bytes.end());
    }
  });
  if (edges_) return;
  const std::vector<std::uint32_t>& patterns = binning.slot_by_pattern();
  // With many bins, a cell for each bit pattern takes no more room, and needs no arithmetic.
  if (patterns.empty() || patterns.size() > std::max<std::size_t>(2 * binning.slots(), 256))
    floats_ = float_bins_for(binning);
  std::uint32_t pattern = 0;
  patterns_are_slots_ = !patterns.empty() && std::ranges::all_of(patterns, [&](std::uint32_t slot) {
    return slot == pattern++;
  });
}

std::span<const std::byte> BinningTable::bytes() const {
  if (edges_) return edge_thresholds_;
  if (floats_) return std::as_bytes(std::span(floats_->thresholds));
  if (patterns_are_slots_) return {};
  if (size_of(binning_.type()) <= 2) return std::as_bytes(std::span(binning_.slot_by_pattern()));
  return std::as_bytes(std::span(binning_.rule().edges, binning_.rule().bins));
}

DeviceBinning BinningTable::on_device(const void* copy) const {
  DeviceBinning result{binning_.type(), binning_.rule(),
                       static_cast<std::uint32_t>(binning_.slots())};
  if (edges_) {
    result.edges.emplace(*edges_).thresholds = copy;
  } else if (floats_) {
    result.floats.emplace(floats_->rule).thresholds = static_cast<const float*>(copy);
  } else if (size_of(binning_.type()) <= 2) {
    result.by_pattern = true;
    if (!patterns_are_slots_) result.slot_by_pattern = static_cast<const std::uint32_t*>(copy);
  } else {
    result.rule.edges = static_cast<const double*>(copy);
  }
  return result;
}

}  // namespace grayhound::gpu
