#pragma once

#include "gpu/lossless/deflate_header.hpp"

namespace grayhound::gpu::batch {

/// A literal or a match.
struct Token {
  /// These two stand in place of a symbol.
  static constexpr std::uint32_t kEnd = 0, kInvalid = 1;

  std::uint32_t symbol;  ///< This is as in Symbols.
  std::uint32_t bytes;

  [[nodiscard]] GRAYHOUND_SHARED bool stops() const { return symbol <= kInvalid; }
};

/// Decodes the tokens of one block. It belongs in shared memory.
class DeflateCodes {
 public:
  /// The threads of a `Block` make the tables together. No code may be overfull.
  template <class Block>
  GRAYHOUND_SHARED void build(const CodeLengths& lengths) {
    // A thread takes one length of one code.
    const auto for_each_symbol = [&](std::uint32_t task, const auto& visit) {
      const bool is_distance = task >= kLengths;
      const std::uint32_t first = is_distance ? CodeLengths::kFirstDistance : 0;
      const std::uint32_t end = is_distance ? CodeLengths::kCount : CodeLengths::kFirstDistance;
      for (std::uint32_t symbol = first; symbol < end; ++symbol) {
        if (lengths.of[symbol] == task % kLengths) visit(symbol);
      }
    };
    Block::for_each(2 * kLengths, [&](std::uint32_t task) {
      std::uint32_t count = 0;
      for_each_symbol(task, [&](std::uint32_t) { ++count; });
      counts_[task] = task % kLengths == 0 ? 0 : count;
    });
    Block::for_each(2 * kLengths, [&](std::uint32_t task) {
      const std::uint32_t length = task % kLengths;
      std::uint32_t rank = task >= kLengths ? CodeLengths::kFirstDistance : 0, code = 0;
      for (std::uint32_t shorter = task - length; shorter < task; ++shorter) {
        rank += counts_[shorter];
        code = 2 * (code + counts_[shorter]);
      }
      limits_[task] = (code + counts_[task]) << (kLongestCode - length);
      first_ranks_[task] = rank - code;
      if (length > 0)
        for_each_symbol(task, [&](std::uint32_t symbol) { ranked_[rank++] = symbol; });
    });
    Block::for_each((1U << kLiteralBits) + (1U << kDistanceBits), [&](std::uint32_t i) {
      if (i < 1U << kLiteralBits) {
        literals_[i] = literal_entry(search(0, i, 1, kLiteralBits));
      } else {
        const std::uint32_t pattern = i - (1U << kLiteralBits);
        distances_[pattern] = distance_entry(search(kLengths, pattern, 1, kDistanceBits));
      }
    });
  }

  /// Always moves on by at least one bit.
  GRAYHOUND_SHARED Token next(DeflateBits& bits) const {
    std::uint32_t pattern = bits.peek();
    std::uint32_t entry = literals_[low_bits(pattern, kLiteralBits)];
    if (entry == 0) entry = literal_entry(search(0, pattern, kLiteralBits + 1, kLongestCode));
    std::uint32_t length = entry & 15U, extra = entry >> 4U & 7U;
    const std::uint32_t value = entry >> 7U;
    if (value < 256) {
      bits.skip(length);
      return {extra == kStops ? value : Symbols::kLiteral + value, 1};
    }
    const std::uint32_t bytes = value - 256 + 3 + low_bits(pattern >> length, extra);
    bits.skip(length + extra);

    pattern = bits.peek();
    entry = distances_[low_bits(pattern, kDistanceBits)];
    if (entry == 0)
      entry = distance_entry(search(kLengths, pattern, kDistanceBits + 1, kLongestCode));
    length = entry & 15U;
    extra = entry >> 4U & 15U;
    bits.skip(length + extra);
    return {(entry >> 8U) + low_bits(pattern >> length, extra), bytes};
  }

 private:
  static constexpr std::uint32_t kLengths = kLongestCode + 1;
  // The tables know the codes up to these lengths, and have 0 for the longer ones.
  static constexpr std::uint32_t kLiteralBits = 11, kDistanceBits = 9;
  /// In place of the number of extra bits, this says that the value is one of Token's two stops.
  static constexpr std::uint32_t kStops = 7;

  struct Found {
    std::uint32_t symbol, length;  ///< The length is 0 if the code is longer than was asked for.
  };

  /// Finds the code that begins a pattern. `base` is 0 for literals, or kLengths for distances.
  [[nodiscard]] GRAYHOUND_SHARED Found search(std::uint32_t base, std::uint32_t pattern,
                                              std::uint32_t shortest, std::uint32_t longest) const {
    const std::uint32_t code = reversed_bits(pattern) >> (32 - kLongestCode);
    for (std::uint32_t length = shortest; length <= longest; ++length) {
      if (code < limits_[base + length])
        return {ranked_[first_ranks_[base + length] + (code >> (kLongestCode - length))], length};
    }
    // An incomplete code leaves some patterns without a symbol.
    return {CodeLengths::kCount, longest == kLongestCode ? 1U : 0U};
  }

  /// An entry has 4 bits for the code's length, and 3 for the number of extra bits. The other 9
  /// hold a literal, or else 256 plus the amount by which the match is longer than 3.
  GRAYHOUND_SHARED static std::uint32_t literal_entry(Found found) {
    const auto entry = [&](std::uint32_t value, std::uint32_t extra) {
      return found.length == 0 ? 0 : value << 7U | extra << 4U | found.length;
    };
    if (found.symbol < kEndOfBlock) return entry(found.symbol, 0);
    if (found.symbol == kEndOfBlock) return entry(Token::kEnd, kStops);
    const std::uint32_t code = found.symbol - 257;
    if (code > 28) return entry(Token::kInvalid, kStops);
    if (code < 8 || code == 28) return entry(256 + (code < 8 ? code : 255), 0);
    const std::uint32_t extra = code / 4 - 1;
    return entry(256 + ((4 + code % 4) << extra), extra);
  }

  /// An entry has 4 bits for the code's length, 4 for the number of extra bits, and then a symbol.
  GRAYHOUND_SHARED static std::uint32_t distance_entry(Found found) {
    const auto entry = [&](std::uint32_t symbol, std::uint32_t extra) {
      return found.length == 0 ? 0 : symbol << 8U | extra << 4U | found.length;
    };
    const std::uint32_t code = found.symbol - CodeLengths::kFirstDistance;
    if (code >= 30) return entry(Token::kInvalid, 0);
    if (code < 4) return entry(Symbols::kCopy + code, 0);
    const std::uint32_t extra = code / 2 - 1;
    return entry(Symbols::kCopy + ((2 + code % 2) << extra), extra);
  }

  std::uint16_t literals_[1U << kLiteralBits];
  std::uint32_t distances_[1U << kDistanceBits];
  // These three have an entry for each length of the literals' code, and then of the distances'.
  std::uint32_t counts_[2 * kLengths];
  std::uint32_t limits_[2 * kLengths];  ///< Codes of that length, padded to 15 bits, lie below it.
  std::uint32_t first_ranks_[2 * kLengths];    ///< A code of that length plus this is its rank.
  std::uint16_t ranked_[CodeLengths::kCount];  ///< These are the symbols in their codes' order.
};

}  // namespace grayhound::gpu::batch
