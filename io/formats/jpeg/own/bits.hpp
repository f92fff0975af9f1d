#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>

// Entropy-coded data without its stuffed bytes, whose first bit is the highest of its first byte.
namespace grayhound::io::jpeg {

/// Readers check for the end of the data once for each block. So this much must follow the data,
/// which is more than the longest block and two loads.
inline constexpr std::size_t kDataPadding = 320;

inline std::uint64_t word_at(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return be64toh(word);
}

/// At least 57 bits from a position on, in the high bits.
inline std::uint64_t bits_at(const std::uint8_t* data, std::uint32_t position) {
  return word_at(data + position / 8) << position % 8;
}

/// Writes whole words, and so needs 8 bytes of room past its last one.
struct BitWriter {
  static constexpr unsigned kMostBits = 56;

  /// `length` is at most kMostBits.
  void put(std::uint64_t bits, unsigned length) {
    pending = pending << length | bits;
    length += pending_length;
    const std::uint64_t word = htobe64(pending << (-length % 64));
    std::memcpy(next, &word, sizeof word);
    next += length / 8;
    pending_length = length % 8;
  }

  /// Copies the bits of `data` between two positions.
  void copy(const std::uint8_t* data, std::uint32_t begin, std::uint32_t end) {
    // The compiler can keep a copy in registers, since the stores cannot change it.
    BitWriter own = *this;
    while (begin < end) {
      const std::uint32_t length = end - begin < kMostBits ? end - begin : kMostBits;
      own.put(bits_at(data, begin) >> (64 - length), length);
      begin += length;
    }
    *this = own;
  }

  std::uint8_t* next = nullptr;  ///< The first byte that is not complete.
  /// The low bits of this are those of that byte.
  std::uint64_t pending = 0;
  unsigned pending_length = 0;
};

}  // namespace grayhound::io::jpeg
