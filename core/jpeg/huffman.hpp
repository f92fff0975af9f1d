#pragma once

#include <cstdint>

#include "core/portable.hpp"

// JPEG's Huffman codes (ITU-T T.81, annexes C, F and G), for the host and the device.
namespace grayhound {

inline constexpr int kLongestCode = 16;

/// A table as a DHT segment gives it, and the bounds of its codes.
struct HuffmanTable {
  std::uint8_t counts[kLongestCode];  ///< Of the codes of 1 to 16 bits.
  std::uint8_t values[256];
  /// By length: the first 16 bits that begin with a longer code, or with none.
  std::uint32_t limits[kLongestCode + 1];
  /// By length: from a code to its place in `values`.
  std::int32_t offsets[kLongestCode + 1];

  /// Derives the bounds from `counts`. Returns false if no code has such lengths.
  bool derive_bounds();
  [[nodiscard]] int value_count() const;
  bool operator==(const HuffmanTable&) const = default;
};

/// The other direction: each value's code, shifted left by 8, and its length. 0 if it has none.
struct HuffmanCodes {
  std::uint32_t of_value[256];
};

HuffmanCodes codes_of(const HuffmanTable& table);

/// What the values of a table stand for.
enum class Coding : std::uint8_t { dc, ac_sequential, ac_first, ac_refinement };

/// A code together with the additional bits that follow it.
class Symbol {
 public:
  /// Values of advance() that go past the end of any band.
  static constexpr int kEndOfBand = 64, kInvalid = 127;

  Symbol() = default;
  GRAYHOUND_SHARED constexpr Symbol(int code_length, int size, int advance)
      : packed_(static_cast<std::uint16_t>((code_length + size) | size << 5 | advance << 9)) {}

  /// In bits, the additional ones included. From 1 to 31.
  [[nodiscard]] GRAYHOUND_SHARED int length() const { return packed_ & 31; }
  /// The number of additional bits.
  [[nodiscard]] GRAYHOUND_SHARED int size() const { return packed_ >> 5 & 15; }
  /// The coefficients that it covers: a run of zeros and one more.
  [[nodiscard]] GRAYHOUND_SHARED int advance() const { return packed_ >> 9; }
  [[nodiscard]] GRAYHOUND_SHARED bool is_empty() const { return packed_ == 0; }

  // `window` is the next 32 bits of the stream, which begin with this symbol.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t additional_bits(std::uint32_t window) const {
    return window >> (32 - length()) & ((1U << size()) - 1);
  }
  /// The standard's EXTEND.
  [[nodiscard]] GRAYHOUND_SHARED int value(std::uint32_t window) const {
    const auto bits = static_cast<int>(additional_bits(window));
    return 2 * bits < 1 << size() ? bits + 1 - (1 << size()) : bits;
  }
  /// For kEndOfBand: the blocks that it ends, this one included.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t eob_run(std::uint32_t window) const {
    return 1U << size() | additional_bits(window);
  }

 private:
  std::uint16_t packed_;
};

/// `al` is the scan's point transform. Coefficients of 8-bit samples have at most 11 bits.
GRAYHOUND_SHARED Symbol symbol_of(int code_length, int value, Coding coding, int al) {
  const Symbol invalid(code_length, 0, Symbol::kInvalid);
  const int run = value >> 4;
  const int size = value & 15;
  if (coding == Coding::dc) return value <= 11 ? Symbol(code_length, value, 1) : invalid;
  if (size == 0 && run < 15) {
    return coding == Coding::ac_sequential && run > 0
               ? invalid
               : Symbol(code_length, run, Symbol::kEndOfBand);
  }
  const int largest = coding == Coding::ac_refinement ? 1 : 11 - al;
  return size == 0 || size <= largest ? Symbol(code_length, size, run + 1) : invalid;
}

/// Finds a short code's symbol with one load, and a long one's by a search of the table.
class HuffmanDecoder {
 public:
  static constexpr int kLookupBits = 10;
  static constexpr int kLookupSize = 1 << kLookupBits;

  /// `table` must outlive the decoder. Then call fill().
  GRAYHOUND_SHARED void use(const HuffmanTable& table, Coding coding, int al) {
    table_ = &table;
    coding_ = coding;
    al_ = al;
  }

  /// Fills every `step`th entry of the lookup from `first` on, so that threads can share the work.
  GRAYHOUND_SHARED void fill(int first, int step) {
    int length = 1;
    for (int i = first; i < kLookupSize; i += step) {
      const std::uint32_t bits = static_cast<std::uint32_t>(i) << (kLongestCode - kLookupBits);
      while (length <= kLookupBits && bits >= table_->limits[length]) ++length;
      lookup_[i] = length <= kLookupBits ? symbol_at(bits, length) : Symbol(0, 0, 0);
    }
  }

  /// The symbol that `window` begins with. Bits that are no code give an invalid one.
  [[nodiscard]] GRAYHOUND_SHARED Symbol decode(std::uint32_t window) const {
    const Symbol found = lookup_[window >> (32 - kLookupBits)];
    return found.is_empty() ? search(window >> (32 - kLongestCode)) : found;
  }

 private:
  [[nodiscard]] GRAYHOUND_SHARED Symbol symbol_at(std::uint32_t bits, int length) const {
    const int place = static_cast<int>(bits >> (kLongestCode - length)) + table_->offsets[length];
    return symbol_of(length, table_->values[place], coding_, al_);
  }

  [[nodiscard]] GRAYHOUND_SHARED Symbol search(std::uint32_t bits) const {
    int length = kLookupBits + 1;
    for (int i = kLookupBits + 1; i <= kLongestCode; ++i)
      length += bits >= table_->limits[i] ? 1 : 0;
    return length <= kLongestCode ? symbol_at(bits, length) : Symbol(1, 0, Symbol::kInvalid);
  }

  Symbol lookup_[kLookupSize];
  const HuffmanTable* table_;
  Coding coding_;
  int al_;
};

/// A code or additional bits, in the low `length` bits.
struct BitString {
  std::uint32_t bits;
  int length;
};

/// The code and additional bits of `value` after `run` zeros. A DC difference has no run.
GRAYHOUND_SHARED BitString encode_symbol(const HuffmanCodes& codes, int run, int value) {
  const int size = bit_width(static_cast<std::uint32_t>(value < 0 ? -value : value));
  const std::uint32_t code = codes.of_value[run << 4 | size];
  const std::uint32_t additional =
      static_cast<std::uint32_t>(value < 0 ? value - 1 : value) & ((1U << size) - 1);
  return {code >> 8 << size | additional, static_cast<int>(code & 255) + size};
}

}  // namespace grayhound
