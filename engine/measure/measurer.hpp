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
  /// Values that may lie outside their type's default range get moments too, for their extremes.
  bool checks_range = false;
};

/// Takes a Measure of one input's stored items, by the quickest route that its values allow.
/// Thread-safe.
class Measurer {
 public:
  /// `items` is the number of items, or of levels, that will be counted. It is not given for rows.
  Measurer(const ValueMap& map, const Measure& measure, std::optional<std::uint64_t> items = {});

  /// Adds to what the backend will give when it is collected.
  void add(Values items, Worker& worker, Backend& offered) const;
  /// Gives what add() asks of a backend, if it hands the items over as they are. Else null.
  [[nodiscard]] const Reduction* reduction_of_items() const;
  /// Turns all that was collected of this many items into a result.
  [[nodiscard]] Tally finish(Tally collected, std::uint64_t items) const;

  /// Gives the result of each row, by one launch where the rows stay of equal length.
  std::vector<Tally> of_rows(const std::byte* data, Rows rows, Worker& worker,
                             Backend& backend) const;
  /// Gives the result of an 8-bit picture whose levels have been counted, channel by channel.
  [[nodiscard]] Tally of_levels(std::span<const std::uint32_t> counts) const;
  /// Gives the size of one result. A list is taken only where it is smaller than a table.
  [[nodiscard]] std::size_t result_bytes() const;

 private:
  enum class Route : std::uint8_t {
    whole,    ///< The kernels take the interleaved levels as the values.
    present,  ///< They take the one channel of levels, once the missing ones have been removed.
    counted,  ///< They count the levels, and each level that occurs becomes a value once.
    planes,   ///< They take the values of one channel after another.
  };

  /// Returns whether it has chosen one of the first two routes.
  bool try_levels_as_values();
  void try_counting(std::uint64_t items);
  void add_copies(Values items, Worker& worker, Backend& backend) const;
  /// `counts` has `stride` counts for each channel, of which the first is the least level's.
  [[nodiscard]] Tally of_counts(std::span<const std::uint64_t> counts, std::size_t stride) const;
  void add_counted(const Plane& plane, std::span<const std::uint64_t> counts, int channel,
                   Tally& tally) const;
  [[nodiscard]] Tally complete(Tally tally, std::uint64_t items) const;
  [[nodiscard]] Tally arranged(const Tally& own) const;
  void add_count(Tally& tally, std::size_t slot, std::uint64_t count) const;

  const ValueMap& map_;
  Route route_ = Route::planes;
  Reduction reduction_;
  Reduction counting_;      ///< This counts the levels, on that route.
  MissingNumbers missing_;  ///< These are removed from the levels, on that route.
  /// If this is set, the kernels add up the stored integers, and their sums are scaled at the end.
  std::optional<ExactScale> scale_;
  /// NaNs are counted apart anyway, so finish() leaves them out at no cost.
  bool nan_is_fill_ = false;
  /// For each of the reduction's channels, this is the map's channel that feeds it, or -1.
  std::vector<int> sources_;
  bool needs_arranging_ = false;
};

}  // namespace grayhound::engine
