#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace grayhound::io::deflating {

/// A complete Huffman code for up to kMostSymbols symbols.
struct PrefixCode {
  static constexpr std::size_t kMostSymbols = 286;

  /// Gives each symbol that occurs a code of at most `longest` bits.
  PrefixCode(std::span<const std::uint32_t> counts, unsigned longest);

  std::array<std::uint8_t, kMostSymbols> lengths{};
  /// The bit that is sent first is the lowest.
  std::array<std::uint16_t, kMostSymbols> codes{};
};

}  // namespace grayhound::io::deflating
