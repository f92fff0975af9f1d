#pragma once

#include <algorithm>

#include "io/image/image.hpp"

namespace grayhound::io {

/// Whether a writer is to store one bit for each pixel. The samples that it gets are 0 or 255.
inline bool is_bilevel(const Samples& gray) {
  return gray.channels == 1 && gray.type == DType::u8 && gray.coding && gray.coding->span == 1;
}

enum class SetBit : std::uint8_t { is_black, is_white };

/// Packs a row with its first pixel in the highest bit. The spare bits of the last byte are 0.
inline void pack_bits(const std::byte* from, std::size_t pixels, SetBit set, std::uint8_t* to) {
  const bool white = set == SetBit::is_white;
  for (std::size_t x = 0; x < pixels; x += 8) {
    const std::size_t count = std::min<std::size_t>(pixels - x, 8);
    unsigned bits = 0;
    for (std::size_t i = 0; i < count; ++i)
      bits |= static_cast<unsigned>((from[x + i] != std::byte{0}) == white) << (7 - i);
    to[x / 8] = static_cast<std::uint8_t>(bits);
  }
}

}  // namespace grayhound::io
