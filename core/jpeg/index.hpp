#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/jpeg/huffman.hpp"

// The structure of a JPEG, in the words of its standard (ITU-T T.81).
namespace grayhound {

inline constexpr int kBlockSide = 8;
inline constexpr int kBlockSize = 64;

/// Where the `k`th coefficient of the zigzag sequence lies in a block's rows.
GRAYHOUND_SHARED constexpr int natural_index(int k) {
  // The second half of the sequence mirrors the first.
  const int rest = k < kBlockSize / 2 ? k : kBlockSize - 1 - k;
  int diagonal = 0;
  while ((diagonal + 1) * (diagonal + 2) / 2 <= rest) ++diagonal;
  const int step = rest - diagonal * (diagonal + 1) / 2;
  const int row = diagonal % 2 == 1 ? step : diagonal - step;
  const int index = row * kBlockSide + diagonal - row;
  return k == rest ? index : kBlockSize - 1 - index;
}

/// In zigzag order.
struct QuantisationTable {
  std::uint16_t steps[kBlockSize];
};

struct JpegComponent {
  int h, v;                     ///< Sampling factors.
  std::uint32_t width, height;  ///< In samples.
  /// The frame's blocks are numbered component after component, row after row, in whole MCUs.
  std::uint32_t first_block, blocks_wide, blocks_high;
  QuantisationTable quantisation;
};

enum class ColourSpace : std::uint8_t { gray, ycbcr, rgb };

struct JpegFrame {
  std::uint32_t width, height;
  ColourSpace colour_space;
  bool progressive;
  int max_h, max_v;
  int component_count;
  JpegComponent components[3];
  std::uint32_t block_count;
};

/// One of the blocks that make up a scan's minimum coded unit.
struct McuBlock {
  std::uint32_t first, row_step, column_step;
  int slot;  ///< Which of the scan's components it belongs to.

  /// Its number in the frame, for the MCU at that place.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t at(std::uint32_t row, std::uint32_t column) const {
    return first + row * row_step + column * column_step;
  }
};

struct JpegScan {
  static constexpr int kMostMcuBlocks = 10;

  struct Slot {
    int component;
    std::uint32_t dc_table, ac_table;  ///< In JpegIndex::tables, where the scan needs them.
  };

  int slot_count;
  Slot slots[3];
  int ss, se;  ///< Spectral selection: the first and last coefficient of the band.
  int ah, al;  ///< Successive approximation: the lowest known bit, before and after. 0 is none.
  std::uint32_t mcus_wide, mcu_count;
  std::uint32_t restart_interval;  ///< In MCUs. All of them, if there are no restart markers.
  int mcu_size;
  McuBlock mcu[kMostMcuBlocks];
  /// Each restart interval is one entropy-coded segment.
  std::uint32_t first_segment;

  [[nodiscard]] GRAYHOUND_SHARED bool is_refinement() const { return ah != 0; }
  [[nodiscard]] GRAYHOUND_SHARED bool has_dc() const { return ss == 0; }
  [[nodiscard]] GRAYHOUND_SHARED bool has_ac() const { return se != 0; }
  [[nodiscard]] GRAYHOUND_SHARED Coding ac_coding() const {
    return has_dc() ? Coding::ac_sequential
                    : (is_refinement() ? Coding::ac_refinement : Coding::ac_first);
  }
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t block_count() const { return mcu_count * mcu_size; }
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t segment_count() const {
    return divide_up(mcu_count, restart_interval);
  }
  /// The blocks of the scan that come before a segment, which may be the one past the last.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t blocks_before(std::uint32_t segment) const {
    const std::uint32_t mcus = segment * restart_interval;
    return (mcus < mcu_count ? mcus : mcu_count) * mcu_size;
  }
};

/// Steps through a scan's blocks in the order in which they are coded.
class BlockCursor {
 public:
  /// Starts at the scan's `number`th block.
  GRAYHOUND_SHARED BlockCursor(const JpegScan& scan, std::uint32_t number)
      : scan_(&scan),
        row_(number / scan.mcu_size / scan.mcus_wide),
        column_(number / scan.mcu_size % scan.mcus_wide),
        place_(static_cast<int>(number % scan.mcu_size)) {}

  /// The block's number in the frame.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t block() const {
    return scan_->mcu[place_].at(row_, column_);
  }
  [[nodiscard]] GRAYHOUND_SHARED int slot() const { return scan_->mcu[place_].slot; }

  GRAYHOUND_SHARED void next() {
    if (++place_ < scan_->mcu_size) return;
    place_ = 0;
    if (++column_ < scan_->mcus_wide) return;
    column_ = 0;
    ++row_;
  }

 private:
  const JpegScan* scan_;
  std::uint32_t row_, column_;
  int place_;
};

/// All that a decoder needs beside the entropy-coded data, which is kept apart, without its markers
/// and stuffed bytes. The scans bring every bit of every coefficient exactly once.
struct JpegIndex {
  /// Bit positions in the data then fit 31 bits.
  static constexpr std::size_t kMostBytes = std::size_t{1} << 28U;

  JpegFrame frame{};
  std::vector<JpegScan> scans;
  std::vector<HuffmanTable> tables;
  /// The bit at which each entropy-coded segment begins, and then the end of the last.
  std::vector<std::uint32_t> segments;

  [[nodiscard]] std::size_t data_bytes() const { return segments.back() / 8; }
  [[nodiscard]] bool has_ac_refinement() const {
    return std::ranges::any_of(
        scans, [](const JpegScan& scan) { return scan.ac_coding() == Coding::ac_refinement; });
  }
};

/// What an encoder of one gray component works with.
struct EncoderTables {
  QuantisationTable quantisation;
  HuffmanTable dc, ac;
};

}  // namespace grayhound
