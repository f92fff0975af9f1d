#pragma once

#include <cstring>

#include "io/bytes.hpp"

namespace grayhound::io::deflating {

inline constexpr std::uint32_t kLongestMatch = 258, kFarthestMatch = 32768;

/// Some literals, and then a match unless its length is 0.
struct Sequence {
  std::uint32_t literals;
  std::uint16_t length;
  std::uint16_t distance;
};

/// Packs bits from the lowest on. It may write up to 8 bytes past those that it has filled.
struct BitSink {
  std::uint8_t* next = nullptr;
  std::uint64_t held = 0;
  unsigned count = 0;  ///< Fewer than 8 bits are held between calls.

  /// Takes up to 56 bits.
  void put(std::uint64_t bits, unsigned more) {
    held |= bits << count;
    count += more;
    std::memcpy(next, &held, sizeof held);
    next += count / 8;
    held >>= count / 8 * 8;
    count %= 8;
  }

  /// Fills the last byte with zeros.
  void align() { put(0, (8 - count) % 8); }
};

/// A block takes no more than this, and two bytes for each byte of its data.
inline constexpr std::size_t kMostHeaderBytes = 640;

/// Writes a block with the best codes for these sequences, which cover the data from `data` on.
void write_block(const std::uint8_t* data, std::span<const Sequence> sequences, bool is_last,
                 BitSink& sink);

}  // namespace grayhound::io::deflating
