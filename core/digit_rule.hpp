#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "core/ordered_key.hpp"

// One pass of a radix selection: among the finite elements whose keys begin with certain prefixes,
// it counts the values of the digit that follows.
namespace grayhound {

inline constexpr std::uint32_t kNoSlot = ~0U;

/// Finds the slot of an element. Holds no memory, so that it can be a kernel's argument.
struct DigitRule {
  /// The keys are those of the elements as doubles, for inputs whose types differ.
  bool as_doubles;
  int shift;  ///< The place of the digit's lowest bit.
  int bits;
  /// `prefix_count` for each channel, in ascending order. Of equal ones, the first counts.
  const std::uint64_t* prefixes;
  std::uint32_t prefix_count;
  /// Bit n is set if some prefix is n modulo 64. It spares most elements the search.
  std::uint64_t filter;

  /// For each channel.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t slots() const { return prefix_count << bits; }
};

/// Where a percentile lies among `size` sorted elements.
GRAYHOUND_SHARED double place_of_percentile(double percent, std::uint64_t size) {
  return static_cast<double>(size - 1) * (percent / 100);
}

/// Gives the ranks of the elements below and above a percentile, or zeros if there are none.
GRAYHOUND_SHARED std::array<std::uint64_t, 2> ranks_of_percentile(double percent,
                                                                  std::uint64_t size) {
  if (size == 0) return {};
  const double place = place_of_percentile(percent, size);
  return {std::min(static_cast<std::uint64_t>(std::floor(place)), size - 1),
          std::min(static_cast<std::uint64_t>(std::ceil(place)), size - 1)};
}

/// Looks for one order statistic in the counts of a pass.
struct DigitSearch {
  /// As `among`, this makes the search take its rank from the total of the counts and `percent`.
  static constexpr std::uint64_t kUncounted = ~std::uint64_t{0};

  std::uint32_t table;  ///< This is the place of its prefix among those of all channels.
  std::uint32_t digit;
  /// Both concern the elements with its prefix, and after the search those with its digit too.
  std::uint64_t rank, among;
  /// The table does not add up to `among`, so the data has changed.
  bool has_failed;
  bool is_above = false;  ///< Which of the two elements around the percentile it wants.
  double percent = 0;
  std::uint64_t counted = 0;  ///< This is the total that it took its rank from.

  /// Takes the counts of all values of the digit, or the sums of equal runs of those. In that case
  /// `digit` is a run, and a second call takes that run's counts.
  GRAYHOUND_SHARED void descend(const std::uint64_t* counts, std::uint32_t size) {
    std::uint64_t total = 0;
    for (std::uint32_t i = 0; i < size; ++i) total += counts[i];
    if (among == kUncounted) {
      among = counted = total;
      rank = ranks_of_percentile(percent, total)[is_above ? 1 : 0];
    }
    has_failed = has_failed || total != among;
    if (has_failed) return;
    std::uint32_t place = 0;
    while (among > 0 && rank >= counts[place]) rank -= counts[place++];
    digit = digit * size + place;
    among = counts[place];
  }
};

template <class T>
GRAYHOUND_SHARED std::uint32_t slot_of(T element, std::uint32_t channel, const DigitRule& rule) {
  const std::uint64_t key =
      rule.as_doubles ? key_of(static_cast<double>(widen(element))) : key_of(element);
  const std::uint64_t prefix = key >> rule.shift >> rule.bits;
  if ((rule.filter >> prefix % 64 & 1U) == 0 || !is_finite(element)) return kNoSlot;
  const std::uint64_t* const prefixes = rule.prefixes + std::size_t{channel} * rule.prefix_count;
  std::uint32_t first = 0;
  for (std::uint32_t count = rule.prefix_count; count > 1; count -= count / 2)
    first += prefixes[first + count / 2 - 1] < prefix ? count / 2 : 0;
  if (prefixes[first] != prefix) return kNoSlot;
  return first << rule.bits | (key >> rule.shift & ((1U << rule.bits) - 1));
}

}  // namespace grayhound
