#include "gpu/float_bins.hpp"

#include <algorithm>
#include <limits>

namespace grayhound::gpu {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr double kLargest = std::numeric_limits<float>::max();
// Beyond the values of 16-bit integers, and within those that floats hold without gaps.
constexpr double kFarInteger = 1 << 20;

/// The least value of a type that is at least `bound`.
float round_up(double bound, bool integers) {
  if (integers) return static_cast<float>(std::clamp(std::ceil(bound), -kFarInteger, kFarInteger));
  const auto nearest = static_cast<float>(std::clamp(bound, -kLargest, kLargest));
  return nearest < bound ? std::nextafter(nearest, kInfinity) : nearest;
}

/// The rule's sure distance, which is 0 if it cannot be used.
float find_sure_distance(const FloatBinRule& rule, const std::vector<float>& thresholds,
                         DType type) {
  const bool integers = !is_float(type);
  // A wrong guess does no harm for a value that the type cannot hold.
  const Range held = integers ? Binning::default_range(type) : Range{-HUGE_VAL, HUGE_VAL};
  float sure = 1;
  for (std::uint32_t cell = 1; cell < thresholds.size(); ++cell) {
    const float first = thresholds[cell];
    const float last = integers ? std::min(first, static_cast<float>(held.high)) - 1
                                : std::nextafter(first, -kInfinity);
    const auto inside = rule.guess(first), before = rule.guess(last);
    if (inside.cell + 1 < cell || before.cell > cell) return 0;
    if (inside.cell < cell && first < held.high) sure = std::min(sure, inside.distance);
    if (before.cell == cell) sure = std::min(sure, -before.distance);
  }
  return std::max(sure, 0.0F);
}

}  // namespace

std::optional<FloatBins> float_bins_for(const Binning& binning) {
  const bool integers = !is_float(binning.type());
  if (size_of(binning.type()) > (integers ? 2U : 4U)) return std::nullopt;
  const BinRule exact = binning.rule();
  FloatBins best{{}, std::vector<float>(exact.bins + 2, -kInfinity)};
  for (std::uint32_t bin = 0; bin < exact.bins; ++bin)
    best.thresholds[bin + 1] = round_up(exact.edges[bin], integers);
  best.thresholds.back() = round_up(std::nextafter(exact.range.high, HUGE_VAL), integers);

  const double last_cell = exact.bins + 1;
  const double scale = exact.bins_per_unit / last_cell;
  // Integers often lie on the edges. Moved up by a half, they need no second look.
  for (const double shift : {0.0, integers ? 0.5 : 0.0}) {
    const double offset = (shift - exact.range.low) * scale + 0.5 / last_cell;
    const bool fits = scale > 1 / kLargest && scale < kLargest && std::abs(offset) < kLargest;
    if (!fits) break;
    FloatBinRule rule{static_cast<float>(scale), static_cast<float>(offset),
                      static_cast<float>(last_cell)};
    rule.sure_distance = find_sure_distance(rule, best.thresholds, binning.type());
    if (rule.sure_distance > best.rule.sure_distance) best.rule = rule;
  }
  if (best.rule.sure_distance == 0) return std::nullopt;
  return best;
}

}  // namespace grayhound::gpu
