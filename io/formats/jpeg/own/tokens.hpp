// The Huffman codes of a sequential scan are decoded in two steps, neither of which branches on the
// data. The first only finds where the symbols end, a few symbols with each lookup, and leaves a
// token for each lookup. It runs in several lanes at once, because each lookup waits for the one
// before. The second step makes a token's coefficients with a few vector instructions.
#pragma once

#include <vector>

#include "core/jpeg/index.hpp"
#include "io/formats/jpeg/own/bits.hpp"

namespace grayhound::io::jpeg {

/// Says where a token's bits hold coefficients, and where those belong.
struct alignas(64) Pattern {
  static constexpr int kWindow = 8;

  // These describe neighbours in the zigzag sequence. The defaults give zeros.
  /// Multiplying by this brings the coefficient's additional bits to the top.
  std::uint16_t raise[kWindow]{};
  /// This is 2 to the power of the number of those bits.
  std::uint16_t range[kWindow]{1, 1, 1, 1, 1, 1, 1, 1};

  /// The window begins this many coefficients ahead.
  std::size_t skip = 0;
  /// The next token's place is this one's plus `advance`, masked, which can round it to a block.
  std::uint32_t advance = 0;
  std::uint32_t mask = ~0U;

  /// The symbols take this many bits of the data, and as many more as these of the token's bits
  /// say.
  std::uint16_t length = 0, uncounted = 0;

  [[nodiscard]] std::uint32_t after(std::uint32_t place) const { return (place + advance) & mask; }
};

inline constexpr std::size_t kPatternUnit = 8;

struct Token {
  /// This is the data from the first symbol on. A symbol that was decoded on its own may be longer,
  /// and has only its additional bits here, above the length of its code.
  std::uint16_t bits;
  std::uint16_t pattern;  ///< This is an offset in the table, in units of kPatternUnit.

  [[nodiscard]] const Pattern& pattern_in(const Pattern* table) const {
    return *reinterpret_cast<const Pattern*>(reinterpret_cast<const std::byte*>(table) +
                                             pattern * kPatternUnit);
  }
};

/// A place in a scan, between two symbols.
struct ScanPlace {
  std::uint32_t position;  ///< This counts bits.
  std::uint32_t state;     ///< An index of TokenTables::states.
};

/// All that the two steps look up, for one scan.
struct TokenTables {
  static constexpr int kLookupBits = 11;
  /// The symbols of a lookup, with their additional bits, are no longer than this.
  static constexpr int kMostLookupBits = 16;
  /// A symbol that is decoded on its own is no longer than this.
  static constexpr int kLongestSymbol = kLongestCode + 11;

  // A state is the sum of the block's place in the MCU times kBlockStates, the index of the last
  // coefficient that is known, and these flags.
  static constexpr std::uint32_t kOverrun = 64, kEndOfBlock = 128, kBlockStates = 256;

  /// What the next kLookupBits begin with. It becomes a Token when its length is overwritten.
  struct Lookup {
    std::uint16_t length;
    std::uint16_t pattern;
  };

  struct State {
    std::uint32_t lookups;  ///< The index of the first one that is for this state.
    std::uint32_t base;     ///< The next state is this plus the lookup's advance.
  };

  /// `index` must outlive the tables.
  TokenTables(const JpegIndex& index, const JpegScan& scan);

  /// The state at the start of an MCU.
  [[nodiscard]] std::uint32_t first_state() const { return (period_ - 1) * kBlockStates + 63; }
  /// Whether decoders at these two places would go on alike.
  [[nodiscard]] bool are_same(ScanPlace a, ScanPlace b) const {
    return a.position == b.position && states[a.state].base == states[b.state].base;
  }

  /// Moves on by one lookup, as the lanes do.
  Token step(const std::uint8_t* data, ScanPlace& place) const {
    const std::uint64_t bits = bits_at(data, place.position);
    const State& state = states[place.state];
    const std::size_t index = state.lookups + (bits >> (64 - kLookupBits));
    const Lookup found = lookups[index];
    const std::uint32_t next = state.base + advances[index];
    if ((next & kOverrun) != 0) return step_by_symbol(data, place);
    place = {place.position + found.length, next};
    return {static_cast<std::uint16_t>(bits >> 48U), found.pattern};
  }

  /// Moves on by one symbol. One that breaks the rules ends its block, since the place may be a
  /// guess, and gives a token that advances far past the end of any run of blocks.
  Token step_by_symbol(const std::uint8_t* data, ScanPlace& place) const;

  State states[JpegScan::kMostMcuBlocks * kBlockStates];
  Lookup lookups[std::size_t{6} << kLookupBits];
  /// This has one for each lookup. Where the first symbol takes a search, it is an overrun.
  std::uint8_t advances[std::size_t{6} << kLookupBits];
  std::vector<Pattern> patterns;

 private:
  struct BlockTables {
    const HuffmanTable* dc;
    const HuffmanTable* ac;
    bool operator==(const BlockTables& other) const { return *dc == *other.dc && *ac == *other.ac; }
  };

  std::uint16_t add(const Pattern& pattern);
  void add_lone_patterns();
  void fill(std::size_t first, const BlockTables& tables, Coding coding, const Pattern& before,
            int length_before);

  BlockTables blocks_[JpegScan::kMostMcuBlocks]{};
  /// The tables repeat after this many blocks. A decoder cannot tell such places apart by the data,
  /// so they share their states.
  std::uint32_t period_ = 1;
};

/// The part of an entropy-coded segment that one lane goes through.
struct Piece {
  static constexpr std::size_t kLanes = 4;
  /// The room for each lane's tokens. The lanes lie in different sets of the cache.
  static constexpr std::size_t kLaneTokens = 16384 + 272;

  std::uint32_t segment;
  /// Unless the piece begins its segment, this is a guess. The lane moves it forward as far as
  /// `latest_entry`, by when it has probably fallen into step with the codes.
  ScanPlace entry;
  std::uint32_t latest_entry;
  std::uint32_t end;  ///< The lane stops shortly before this bit, or where its room ends.
  ScanPlace exit;
  /// The tokens between the entry and the exit.
  const Token *first, *last;
};

}  // namespace grayhound::io::jpeg
