#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/moments.hpp"

namespace grayhound {

/// What kinds of value went into a result.
struct Origin {
  /// Where channels are taken apart, red, green, blue and alpha come first, and then other bands.
  static constexpr std::size_t kFirstBand = 4;

  std::uint32_t types = 0;  ///< A bit for each DType.
  /// The channels that were taken apart: 0, 3, or 4 with alpha, and then bands of other meanings.
  std::uint32_t colours = 0;
  std::uint32_t bands = 0;
  /// Bit n is set if an image had integer samples of n bits, and bit 0 if one had floats.
  std::uint64_t depths = 0;
  bool has_arrays = false;
  /// Some values were the levels of a picture, and not the image's own values.
  bool has_levels = false;

  void add(DType type) { types |= 1U << static_cast<unsigned>(type); }
  [[nodiscard]] bool has(DType type) const {
    return (types >> static_cast<unsigned>(type) & 1U) != 0;
  }
  /// Without any, sums and extremes are integers.
  [[nodiscard]] bool has_floats() const { return types >> static_cast<unsigned>(DType::f16) != 0; }
  [[nodiscard]] std::optional<DType> only_type() const {
    if (!std::has_single_bit(types)) return std::nullopt;
    return static_cast<DType>(std::countr_zero(types));
  }

  Origin& operator+=(const Origin& other) {
    types |= other.types;
    colours = std::max(colours, other.colours);
    bands = std::max(bands, other.bands);
    depths |= other.depths;
    has_arrays = has_arrays || other.has_arrays;
    has_levels = has_levels || other.has_levels;
    return *this;
  }
};

struct SlotCount {
  std::uint32_t slot;
  std::uint32_t count;
};

/// The result of any part of a job. Parts merge without rounding, so their order is free.
struct Tally {
  /// The slots of a Binning or a DigitRule, for one channel after another.
  std::vector<std::uint64_t> counts;
  /// Further counts, slot by slot. A few values so cost no table of all the bins.
  std::vector<SlotCount> listed;
  std::size_t listed_slots = 0;  ///< The size of that table.
  Accumulator sum;
  std::vector<Moments> moments;  ///< For each channel.
  Origin origin;
  std::uint64_t left_out = 0;  ///< The number of values that the file declares missing.

  /// Grows `counts` to at least `size`.
  std::uint64_t* reserve_counts(std::size_t size) {
    counts.resize(std::max(counts.size(), size));
    return counts.data();
  }

  Moments* reserve_moments(std::size_t channels) {
    moments.resize(std::max(moments.size(), channels));
    return moments.data();
  }

  /// The total of the counts in the first `slots` slots.
  [[nodiscard]] std::uint64_t counted(std::size_t slots = ~std::size_t{0}) const {
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < std::min(slots, counts.size()); ++i) total += counts[i];
    for (const SlotCount& entry : listed) total += entry.slot < slots ? entry.count : 0;
    return total;
  }

  /// Moves what is listed into `counts`.
  void count_listed() {
    std::uint64_t* const table = reserve_counts(listed_slots);
    for (const auto& [slot, count] : listed) table[slot] += count;
    listed.clear();
  }

  Tally& operator+=(const Tally& other) {
    listed.insert(listed.end(), other.listed.begin(), other.listed.end());
    listed_slots = std::max(listed_slots, other.listed_slots);
    // By now the table is the smaller of the two.
    if (listed.size() > listed_slots) count_listed();
    std::uint64_t* mine = reserve_counts(other.counts.size());
    for (std::size_t i = 0; i < other.counts.size(); ++i) mine[i] += other.counts[i];
    sum += other.sum;
    Moments* const own = reserve_moments(other.moments.size());
    for (std::size_t i = 0; i < other.moments.size(); ++i) own[i] += other.moments[i];
    origin += other.origin;
    left_out += other.left_out;
    return *this;
  }
};

}  // namespace grayhound
