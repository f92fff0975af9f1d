#pragma once

#include "core/deflate.hpp"
#include "gpu/lossless/stream.hpp"

// The bits of a Deflate stream, and the header of a block that brings its own codes (RFC 1951).
namespace grayhound::gpu::batch {

/// Reads from the lowest bit of each byte on. Past the data's end, it repeats the last word.
class DeflateBits {
 public:
  GRAYHOUND_SHARED DeflateBits(Slice<const std::uint32_t> data, std::uint32_t place)
      : data_(data),
        place_(place),
        low_(word(place / 32)),
        high_(word(place / 32 + 1)),
        ahead_(word(place / 32 + 2)) {}

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t place() const { return place_; }
  /// Gives the next 32 bits.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t peek() const {
    return funnel_down(low_, high_, place_);
  }

  /// `count` is less than 32.
  GRAYHOUND_SHARED void skip(std::uint32_t count) {
    const std::uint32_t before = place_;
    place_ += count;
    if (((before ^ place_) & 32U) == 0) return;
    low_ = high_;
    high_ = ahead_;
    ahead_ = word(place_ / 32 + 2);
  }

  GRAYHOUND_SHARED std::uint32_t take(std::uint32_t count) {
    const std::uint32_t value = low_bits(peek(), count);
    skip(count);
    return value;
  }

 private:
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t word(std::uint32_t index) const {
    return data_[least(index, data_.size - 1)];
  }

  Slice<const std::uint32_t> data_;
  std::uint32_t place_;
  std::uint32_t low_, high_, ahead_;
};

/// The code in which a header gives the lengths of the other two. It stays in registers, so that
/// many threads can each try a header of their own.
class LengthCode {
 public:
  static constexpr std::uint32_t kLongest = 7;

  /// Returns false unless the code is complete.
  GRAYHOUND_SHARED bool read(DeflateBits& bits, std::uint32_t given) {
    std::uint64_t lengths = 0, counts = 0;
    std::uint32_t filled = 0;
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < kLengthCodeSymbols; ++i) {
      const std::uint32_t length = i < given ? bits.take(3) : 0;
      if (length == 0) continue;
      lengths |= std::uint64_t{length} << 3 * length_code_symbol(i);
      counts += std::uint64_t{1} << 8 * length;
      filled += 1U << (kLongest - length);
    }
    if (filled != 1U << kLongest) return false;
    // The product has in each byte the sum of the counts below it.
    std::uint64_t ranks = first_ranks_ = counts * (kOnes << 8U);
    GRAYHOUND_UNROLL
    for (std::uint32_t length = 1, code = 0; length <= kLongest; ++length) {
      first_codes_ |= std::uint64_t{code} << 8 * length;
      code += (counts >> 8 * length & 255U) << (kLongest - length);
    }
    for (std::uint64_t symbol = 0; symbol < kLengthCodeSymbols; ++symbol, lengths >>= 3U) {
      const std::uint32_t length = lengths & 7U;
      if (length == 0) continue;
      const std::uint32_t rank = ranks >> 8 * length & 255U;
      ranks += std::uint64_t{1} << 8 * length;
      early_ |= rank < kInWord ? symbol << 5 * rank : 0;
      late_ |= rank < kInWord ? 0 : symbol << 5 * (rank - kInWord);
    }
    return true;
  }

  GRAYHOUND_SHARED std::uint32_t decode(DeflateBits& bits) const {
    const std::uint32_t code = reversed_bits(bits.peek()) >> (32 - kLongest);
    // Each byte keeps its highest bit if the code is at least as long as that byte's length.
    const std::uint64_t gaps = (128 + code) * kOnes - first_codes_;
    const std::uint32_t length = bit_width(gaps & 128 * kOnes) / 8 - 1;
    bits.skip(length);
    const std::uint32_t rank =
        (first_ranks_ >> 8 * length & 255U) + ((gaps >> 8 * length & 127U) >> (kLongest - length));
    return (rank < kInWord ? early_ >> 5 * rank : late_ >> 5 * (rank - kInWord)) & 31U;
  }

 private:
  static constexpr std::uint32_t kInWord = 12;
  static constexpr std::uint64_t kOnes = 0x0101010101010101U;

  // These have a byte for each length. Codes are padded to the longest.
  std::uint64_t first_codes_ = 0, first_ranks_ = 0;
  /// These list the symbols in the order of their codes, with five bits for each.
  std::uint64_t early_ = 0, late_ = 0;
};

inline constexpr std::uint32_t kLongestCode = 15;

/// Reads what follows the three bits that begin a dynamic block, and calls `keep(symbol, length)`
/// for each symbol of CodeLengths that has a code. Returns false for a header that some decoder
/// might refuse.
template <class Keep>
GRAYHOUND_SHARED bool read_code_lengths(DeflateBits& bits, const Keep& keep) {
  constexpr std::uint32_t kFull = 1U << kLongestCode;
  const std::uint32_t literals = 257 + bits.take(5), distances = 1 + bits.take(5);
  const std::uint32_t given = 4 + bits.take(4);
  LengthCode code;
  if (literals > 286 || distances > 30 || !code.read(bits, given)) return false;

  // These are the shares of all bit patterns that the codes so far have taken.
  std::uint32_t literal_share = 0, distance_share = 0, distance_codes = 0;
  bool can_end = false;
  for (std::uint32_t i = 0, length = 0; i < literals + distances;) {
    const std::uint32_t symbol = code.decode(bits);
    std::uint32_t count = 1;
    if (symbol < 16) {
      length = symbol;
    } else {
      if (symbol == 16 && i == 0) return false;
      count = (symbol == 18 ? 11 : 3) + bits.take(symbol == 18 ? 7 : symbol - 14);
      if (symbol != 16) length = 0;
    }
    const std::uint32_t end = i + count;
    if (end > literals + distances) return false;
    if (length != 0) {
      const std::uint32_t of_distances = greatest(end, literals) - greatest(i, literals);
      literal_share += (count - of_distances) * (kFull >> length);
      distance_share += of_distances * (kFull >> length);
      distance_codes += of_distances;
      can_end = can_end || kEndOfBlock - i < count;
      for (; i < end; ++i)
        keep(i < literals ? i : i - literals + CodeLengths::kFirstDistance, length);
    }
    i = end;
    if (literal_share > kFull || distance_share > kFull) return false;
  }
  // A block may have no distance at all, or one of a single bit.
  return can_end && literal_share == kFull &&
         (distance_share == kFull || distance_share == distance_codes * (kFull / 2));
}

}  // namespace grayhound::gpu::batch
