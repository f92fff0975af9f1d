#pragma once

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
