#pragma once

#include <span>

#include "gpu/edge_rule.hpp"
#include "gpu/float_bins.hpp"

namespace grayhound::gpu {

/// The types that try an EdgeRule first. The values of f16 and bf16 often lie on edges, and those
/// of the wide types are no floats. The others have a FloatBinRule, which needs less shared memory.
template <class T>
inline constexpr bool kTakesEdgeRule = std::is_integral_v<T> ? sizeof(T) > 2 : sizeof(T) != 4;

/// A Binning with the one table that its kernel reads on the device.
struct DeviceBinning {
  DType type;
  BinRule rule;
  /// In the result of each channel. Values whose slots lie past these are not counted.
  std::uint32_t slots;
  std::optional<FloatBinRule> floats;  ///< Takes the place of the rule's edges.
  /// For types of one or two bytes: each bit pattern is counted, and then looks up its slot.
  bool by_pattern;
  const std::uint32_t* slot_by_pattern;  ///< Null where each pattern is its own slot.
  std::optional<EdgeRule> edges;         ///< Takes the place of all the other ways.
};

/// Chooses how the device finds the slots of a Binning, which must outlive this.
class BinningTable {
 public:
  explicit BinningTable(const Binning& binning);

  /// What the device needs a copy of. It may be nothing.
  [[nodiscard]] std::span<const std::byte> bytes() const;
  [[nodiscard]] DeviceBinning on_device(const void* copy) const;

 private:
  const Binning& binning_;
  std::optional<EdgeRule> edges_;
  std::vector<std::byte> edge_thresholds_;
  std::optional<FloatBins> floats_;
  bool patterns_are_slots_ = false;
};

}  // namespace grayhound::gpu
