#pragma once

#include "core/selection.hpp"
#include "engine/measure/binnings.hpp"
#include "engine/measure/value_map.hpp"

namespace grayhound::engine {

/// What to make of values, whatever their type is. At most one of the three ways to count is set.
struct Measure {
  Reduction::Sums sums = Reduction::Sums::none;
  Binnings* binnings = nullptr;
  /// The first reading for percentiles counts the leading digits of the values' keys.
  bool leading_digits = false;
  /// Each later reading counts the digits that this selection asks for.
  const Selection* selection = nullptr;
  /// Only the total of all inputs is wanted, so a small one's counts may be in Tally::listed.
  bool may_list = false;
};

/// Takes a Measure of one input's stored items. Thread-safe.
class Measurer {
 public:
  /// `entries` is the number of items, or of levels, that will be counted, if that is known.
  Measurer(const ValueMap& map, const Measure& measure, std::optional<std::uint64_t> entries = {});

  /// Adds to what the backend will give when it is collected.
  void add(Values items, Worker& worker, Backend& offered) const;
  /// Turns all that was collected into a result.
  [[nodiscard]] Tally finish(Tally collected) const;

  /// The result of each row, by one launch where the rows stay of equal length.
  std::vector<Tally> of_rows(const std::byte* data, Rows rows, std::size_t item_bytes,
                             Worker& worker, Backend& backend) const;
  /// The result of an 8-bit picture whose levels have been counted, channel by channel.
  [[nodiscard]] Tally of_levels(std::span<const std::uint32_t> counts) const;
  /// The size of one result. A list is taken only where it is smaller than a table.
  [[nodiscard]] std::size_t result_bytes() const;

 private:
  [[nodiscard]] Tally arranged(const Tally& own) const;
  void add_count(Tally& tally, std::size_t slot, std::uint64_t count) const;

  const ValueMap& map_;
  FillValues fills_;  ///< Those that the kernels do not leave out.
  /// NaNs are counted apart anyway, so finish() leaves them out at no cost.
  bool nan_is_fill_;
  Reduction reduction_;
  /// For each of the reduction's channels, the map's channel that feeds it, or -1.
  std::vector<int> sources_;
  bool needs_arranging_ = false;
  /// Each channel goes to the backend alone.
  bool by_channel_ = false;
};

}  // namespace grayhound::engine
