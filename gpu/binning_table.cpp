#include "gpu/binning_table.hpp"

#include <algorithm>

namespace grayhound::gpu {

BinningTable::BinningTable(const Binning& binning) : binning_(binning) {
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
  if (floats_) return std::as_bytes(std::span(floats_->thresholds));
  if (patterns_are_slots_) return {};
  if (size_of(binning_.type()) <= 2) return std::as_bytes(std::span(binning_.slot_by_pattern()));
  return std::as_bytes(std::span(binning_.rule().edges, binning_.rule().bins));
}

DeviceBinning BinningTable::on_device(const void* copy) const {
  DeviceBinning result{binning_.type(), binning_.rule(),
                       static_cast<std::uint32_t>(binning_.slots())};
  if (floats_) {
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
