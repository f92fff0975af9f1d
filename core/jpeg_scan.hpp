#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/portable.hpp"

// Checks a JPEG's entropy-coded data, which a hardware decoder does not: it reports success on a
// file with a piece missing, and fills the gap from earlier pictures.
//
// The check runs in parallel, because a decoder that starts at the wrong place soon falls into step
// with the codes. Each piece is walked from the state that a walk of the piece before ends in. The
// host then confirms that every piece began where the last really ended, and redoes any that did
// not.
namespace grayhound {

struct HuffmanTable {
  std::uint16_t short_codes[256];  ///< By the next 8 bits: length << 8 | symbol, or 0.
  std::int32_t end_code[17];       ///< By length: one past the last code.
  std::int32_t symbol_offset[17];  ///< By length: from a code to its place in `symbols`.
  std::uint8_t symbols[256];

  /// Length << 8 | symbol of the code at the top of `window`, or 0 if there is none.
  [[nodiscard]] GRAYHOUND_SHARED int decode(std::uint64_t window) const {
    if (const int found = short_codes[window >> 56U]; found != 0) return found;
    for (int length = 9; length <= 16; ++length) {
      const auto code = static_cast<std::int32_t>(window >> (64 - length));
      if (code < end_code[length]) return length << 8 | symbols[code + symbol_offset[length]];
    }
    return 0;
  }
};

struct ScanCodes {
  /// No block of 8-bit samples has a larger one, but for the rounding of its quantiser. Damage can
  /// make one, and decoders then overflow, each in its own way.
  static constexpr int kLargestCoefficient = 1024;

  struct Block {
    std::uint8_t component, dc_table, ac_table;
  };

  HuffmanTable tables[4];
  std::uint8_t quantisers[3][64];  ///< In zigzag order.
  Block unit[6];                   ///< The blocks that repeat through the scan.
  std::uint8_t blocks_in_unit;

  [[nodiscard]] GRAYHOUND_SHARED bool can_hold(int component, int place, std::int64_t value) const {
    return ((value < 0 ? -value : value) - 1) * quantisers[component][place] <= kLargestCoefficient;
  }
};

/// Bytes of a file that hold no marker. An interval is what lies between two markers.
struct ScanPiece {
  std::uint32_t begin, end, interval_end;
  bool opens_interval;
};

/// Where a decoder stands as it enters a piece.
struct ScanState {
  std::uint8_t skipped_bits, block, place;
  bool operator==(const ScanState&) const = default;
};

struct PieceReport {
  ScanState entry, exit;
  bool valid;
  std::uint32_t units;
  /// For each component: the sum of the DC differences, and the extremes on the way.
  std::int32_t dc[3], least_dc[3], most_dc[3];
};

/// The bits of a piece and a few more, without the zero that is stuffed after each 0xff.
class ScanBits {
 public:
  GRAYHOUND_SHARED ScanBits(const std::uint8_t* file, const ScanPiece& piece)
      : file_(file), piece_(piece), next_(piece.begin) {
    refill();
  }

  GRAYHOUND_SHARED void skip(int bits) {
    window_ <<= bits;
    held_ -= bits;
    refill();
  }

  /// At least 32 bits, from the top down. Past the interval's end they are ones, as its padding is.
  [[nodiscard]] GRAYHOUND_SHARED std::uint64_t window() const { return window_; }
  /// Of the piece. Exact below 32, and negative past its end.
  [[nodiscard]] GRAYHOUND_SHARED int left() const { return held_ - beyond_; }

 private:
  GRAYHOUND_SHARED void refill() {
    for (; held_ < 32; held_ += 8) {
      const std::uint64_t byte = next_ < piece_.interval_end ? file_[next_] : 0xff;
      if (next_ >= piece_.end) beyond_ += 8;
      window_ |= byte << (56 - held_);
      next_ += byte == 0xff ? 2 : 1;
    }
  }

  const std::uint8_t* file_;
  ScanPiece piece_;
  std::uint32_t next_;
  std::uint64_t window_ = 0;
  int held_ = 0;
  int beyond_ = 0;
};

/// Walks the codes that begin in a piece. It goes on after a flaw, since `entry` may be a guess.
GRAYHOUND_SHARED PieceReport walk_piece(const ScanCodes& codes, const std::uint8_t* file,
                                        const ScanPiece& piece, ScanState entry) {
  PieceReport report{entry, {}, true, 0, {}, {}, {}};
  ScanBits bits(file, piece);
  int block = entry.block;
  int place = entry.place;
  for (bits.skip(entry.skipped_bits); bits.left() > 0;) {
    if (block + place == 0 && bits.left() < 8 && piece.end == piece.interval_end &&
        bits.window() >> 56U == 0xff)
      return report;
    const auto [component, dc_table, ac_table] = codes.unit[block];
    const int code = codes.tables[place == 0 ? dc_table : ac_table].decode(bits.window());
    const int length = code >> 8;
    const int zeros = code >> 4 & 15;
    const int size = code & 15;
    const auto raw = static_cast<int>(bits.window() << length >> 1U >> (63 - size));
    const int value = 2 * raw < 1 << size ? raw + 1 - (1 << size) : raw;
    bool valid = code != 0;
    if (place == 0) {
      const int dc = report.dc[component] += value;
      if (dc < report.least_dc[component]) report.least_dc[component] = dc;
      if (dc > report.most_dc[component]) report.most_dc[component] = dc;
      valid = valid && size <= 11;
      place = 1;
    } else if (size == 0 && zeros != 15) {
      valid = valid && zeros == 0;
      place = 64;
    } else {
      place += zeros + 1;
      valid = size <= 10 && place <= 64 && codes.can_hold(component, place - 1, value);
    }
    report.valid = report.valid && valid;
    bits.skip(code != 0 ? length + size : 1);
    if (place >= 64) {
      place = 0;
      block = block + 1 < codes.blocks_in_unit ? block + 1 : 0;
      report.units += block == 0 ? 1 : 0;
    }
  }
  report.exit = {static_cast<std::uint8_t>(-bits.left()), static_cast<std::uint8_t>(block),
                 static_cast<std::uint8_t>(place)};
  return report;
}

/// The work of one thread. `piece` points into a file's row of pieces.
GRAYHOUND_SHARED PieceReport survey_piece(const ScanCodes& codes, const std::uint8_t* file,
                                          const ScanPiece* piece) {
  const ScanState guess =
      piece->opens_interval ? ScanState{} : walk_piece(codes, file, piece[-1], {}).exit;
  return walk_piece(codes, file, *piece, guess);
}

/// A file's one scan, cut into pieces.
struct Scan {
  /// Long enough to fall into step, nearly always, and short enough to walk in a millisecond.
  static constexpr std::uint32_t kPieceBytes = 1536;

  ScanCodes codes{};
  std::vector<ScanPiece> pieces;
  std::uint64_t units = 0;
  std::uint64_t units_per_interval = 0;

  /// Whether it holds valid codes for exactly its blocks, given survey_piece() of every piece.
  /// With no reports, it walks them all itself.
  [[nodiscard]] bool is_intact(const std::uint8_t* file,
                               std::span<const PieceReport> reports) const;
};

}  // namespace grayhound
