#pragma once

#include <span>

#include "gpu/float_bins.hpp"

namespace grayhound::gpu {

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
  std::optional<FloatBins> floats_;
  bool patterns_are_slots_;
};

}  // namespace grayhound::gpu
