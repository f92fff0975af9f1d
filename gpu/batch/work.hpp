#pragma once

#include <cstdint>

#include "core/image_batch.hpp"
#include "core/orientation.hpp"
#include "gpu/batch/thread_block.hpp"
#include "gpu/lossless/stream.hpp"

// A batch as the kernels see it. A picture's kernels write only to its own slices.
namespace grayhound::gpu::batch {

/// Quantised coefficients in zigzag order. The DC is kept apart, so the first stays zero.
struct alignas(16) Block {
  std::int16_t at[kBlockSize];
};

/// Eight samples in a row, which move in one access.
struct alignas(8) Samples {
  std::uint32_t words[2];

  GRAYHOUND_SHARED static Samples of(const int (&values)[kBlockSide]) {
    Samples samples{};
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide; ++i) samples.set(i, values[i]);
    return samples;
  }

  [[nodiscard]] GRAYHOUND_SHARED int get(int i) const {
    return static_cast<int>(words[i / 4] >> i % 4 * 8 & 255U);
  }
  /// The sample must still be zero.
  GRAYHOUND_SHARED void set(int i, int value) {
    words[i / 4] |= static_cast<std::uint32_t>(value) << i % 4 * 8;
  }
};

/// What the host learns of a picture.
struct Report {
  std::uint32_t doubtful;
  std::uint32_t scan_offset, scan_bytes;  ///< In Settings::encoded.

  /// Leaves the picture to the CPU.
  GRAYHOUND_SHARED void doubt() { atomic_or(doubtful, 1); }
};

/// Where a Huffman decoder stands as it enters a subsequence.
struct DecoderState {
  std::uint8_t overrun;  ///< The bits that belong to the symbol before.
  std::uint8_t k;        ///< The next coefficient.
  std::uint8_t place;    ///< In the MCU, modulo Scan::period.

  GRAYHOUND_SHARED bool operator==(const DecoderState& other) const {
    return overrun == other.overrun && k == other.k && place == other.place;
  }
};

/// The part of an entropy-coded segment that one thread decodes: the symbols that begin in it.
struct Subsequence {
  std::uint32_t begin, end;  ///< In bits.
  std::uint32_t segment;
  std::uint32_t opener;  ///< The segment's first subsequence.
  bool closes;           ///< It is the segment's last.
  DecoderState entry, exit;
  std::uint32_t blocks;         ///< Those that end in it. Not counted where it closes.
  std::uint32_t blocks_before;  ///< The sum of `blocks` so far in the scan.
};

struct Scan {
  JpegScan header;
  /// The blocks after which the MCU's Huffman tables repeat. Decoders that are this many blocks
  /// apart read the same symbols, so they never fall into step any closer.
  int period;
  Slice<const std::uint32_t> data;      ///< Of all the picture's scans.
  Slice<const std::uint32_t> segments;  ///< As in JpegIndex, from this scan's first on.
  Slice<const HuffmanTable> tables;
  Slice<Subsequence> subsequences;  ///< None for a refinement.
  Slice<Block> blocks;
  Slice<std::uint32_t> dc;  ///< In two's complement. First the differences, and then the values.
  Report* report;
};

/// The blocks of the output that one thread block encodes, and their place in the scan.
struct Piece {
  static constexpr std::uint32_t kBlocks = 128;
  /// Two bytes a pixel. Black and white noise at quality 100 needs about nine tenths of that.
  static constexpr std::uint32_t kWords = kBlocks * sizeof(Block) / 4;

  std::uint32_t bits;
  std::uint32_t lead;  ///< Its first bits, which fill the last byte of the piece before.
  std::uint32_t stuffed_bytes;
  std::uint32_t offset;  ///< Of those bytes in the scan.
};

/// Planes of bytes, one after the other. One more row follows them, for the last pair of taps.
struct Planes {
  Slice<std::uint32_t> words;
  std::uint32_t rows, pitch;  ///< The pitch counts words.

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t index(std::uint32_t plane, std::uint32_t row,
                                                     std::uint32_t word) const {
    return (plane * rows + row) * pitch + word;
  }
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t& at(std::uint32_t plane, std::uint32_t row,
                                                   std::uint32_t word) const {
    return words[index(plane, row, word)];
  }
};

/// One pass of a resize, which runs down the rows of its planes.
struct Pass {
  Planes from;
  std::uint32_t columns;
  std::uint32_t first_row;  ///< The windows count from here. It may have wrapped below zero.
  Slice<const TapWindow> windows;
  Slice<const WeightPair> weights;
  std::uint32_t stride;
};

/// It is all zeros for a picture that is not resized.
struct Resize {
  std::uint32_t planes;
  /// This part of the stored picture is used. Its left edge is a multiple of 8.
  std::uint32_t left, top, width, height;
  bool has_x_first;
  /// The first reuses the memory of the coefficients, and the second that of the samples.
  Pass first, second;
};

struct Picture {
  std::uint32_t width, height;  ///< These are as stored.
  std::uint32_t colours;        ///< This is 1 or 3, or 0 if the stored pixels go back as they are.

  Raster raster;

  // These are all zeros unless it is a JPEG.
  JpegFrame frame;
  Slice<const Scan> scans;
  bool has_ac_refinement;
  Slice<Block> blocks;
  Slice<std::uint32_t> dc;
  Slice<std::uint8_t> samples;  ///< A plane for each component, as large as its blocks.

  Resize resize;

  // The rest describes the picture after any resize.
  bool transposed;
  Placement placement;
  std::uint32_t gray_width, gray_height, gray_pitch;
  Slice<std::uint8_t>
      gray;  ///< Upright, and perhaps three planes. Empty if only counts are wanted.
  Slice<std::uint32_t> counts;

  Slice<Piece> pieces;          ///< Empty unless the gray is encoded.
  Slice<std::uint32_t> packed;  ///< Piece::kWords for each. It reuses the memory of `blocks`.
  Report* report;
};

struct EncoderCodes {
  HuffmanCodes dc, ac;
};

/// Divides by a quantisation step, in the scale of the forward DCT.
struct Divisor {
  std::uint32_t half, reciprocal;
};

/// What holds for the whole batch.
struct Settings {
  Weights weights;
  const std::uint32_t* light;  ///< srgb::table() for bytes.
  Divisor divisors[kBlockSize];
  const EncoderCodes* codes;
  Slice<std::uint8_t> encoded;  ///< The scans of all pictures, in any order.
  std::uint32_t* encoded_bytes;
};

/// One stage's launch: each of `items` gets as many thread blocks as it has parts.
template <class Item>
struct Grid {
  Slice<const Item> items;
  Slice<const std::uint32_t> parts_before;  ///< For each item.
};

/// Finds a thread block's item and part, and runs the stage on them.
template <class Stage>
GRAYHOUND_SHARED void run_thread_block(const Grid<typename Stage::Item>& grid, std::uint32_t number,
                                       const Settings& settings, typename Stage::Shared& shared) {
  // Every GPU that we build for gives a thread block this much without being asked.
  static_assert(sizeof shared <= 48 << 10);
  std::uint32_t item = 0;
  for (std::uint32_t end = grid.items.size; item + 1 < end;) {
    const std::uint32_t middle = (item + end) / 2;
    if (grid.parts_before[middle] <= number) {
      item = middle;
    } else {
      end = middle;
    }
  }
  Stage::run(grid.items[item], number - grid.parts_before[item], settings, shared);
}

}  // namespace grayhound::gpu::batch
