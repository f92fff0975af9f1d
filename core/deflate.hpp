#pragma once

#include "core/portable.hpp"

// What the encoder of Deflate and the GPU's decoder both know of the format (RFC 1951).
namespace grayhound {

inline constexpr std::uint32_t kEndOfBlock = 256;

/// A block's header gives the lengths of its two codes in a third code, of so many symbols.
inline constexpr std::uint32_t kLengthCodeSymbols = 19;

/// Gives the symbol of that code whose own length comes in this place.
GRAYHOUND_SHARED constexpr std::uint32_t length_code_symbol(std::uint32_t place) {
  constexpr std::uint8_t kOrder[kLengthCodeSymbols] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                       11, 4,  12, 3, 13, 2, 14, 1, 15};
  return kOrder[place];
}

}  // namespace grayhound
