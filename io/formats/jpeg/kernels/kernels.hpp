// The inner loops of our own JPEG codec, which is in the folder `own`. They give libjpeg-turbo's
// results to the bit. Blocks are 64 coefficients in zigzag order.
#pragma once

#include <span>

#include "io/formats/jpeg/own/tokens.hpp"

namespace grayhound::io::jpeg {

/// The kernels may read and write this far past either end of a row of samples.
inline constexpr std::size_t kRowPadding = 64;

/// Gives the distance between padded rows. An odd number of cache lines keeps a block's rows in
/// different sets of the cache.
inline std::size_t pitch_for(std::size_t width) {
  return (divide_up<std::size_t>(width + kRowPadding, 64) | 1U) * 64;
}

/// Divides eight times a coefficient by eight times its step, and rounds. It goes row by row.
struct Quantiser {
  explicit Quantiser(const QuantisationTable& table);

  std::uint16_t halves[kBlockSize];
  /// These are fractions of 2^16, whose product is the divisor's reciprocal.
  std::uint16_t reciprocals[kBlockSize], scales[kBlockSize];
};

/// The codes for each coefficient that gets a symbol. The index is its size, plus 16 times the step
/// from the one before, modulo 128. An AC coefficient of size 0 stands for the end of its block.
struct SymbolCodes {
  static constexpr int kDcStep = 128 - (kBlockSize - 1);

  explicit SymbolCodes(const EncoderTables& tables);

  /// These include any runs of 16 zeros, and end in room for the additional bits.
  std::uint64_t bits[16 * (kDcStep + 1)]{};
  std::uint8_t lengths[16 * (kDcStep + 1)]{};
};

/// The most blocks that Kernels::encode takes. Their symbols stay in the first cache.
inline constexpr std::size_t kMostEncodedBlocks = 32;

/// The blocks of one row of a component, which lie in runs between those of other components.
struct BlockRow {
  const std::int16_t* first;
  std::size_t count;
  std::size_t run, gap;  ///< These count blocks.
};

/// The AC coefficients of one component of a progressive frame.
struct AcPlane {
  /// The rows are not padded to whole MCUs. The first coefficient of each block has no meaning.
  std::int16_t* blocks;
  /// For each block, bit 63 - k says whether its kth coefficient is not zero.
  std::uint64_t* nonzero;
};

/// The rows of the three components under one row of pixels, at full size.
struct SampleRows {
  const std::uint8_t* rows[3];
  std::size_t width;
  bool is_ycbcr;
};

/// These are weights of Formula::convex, and those of red and blue are below a half.
struct GrayWeights {
  std::int32_t fixed[3];
  /// Whether the gray of every YCbCr colour that needs no clamping is its luma.
  bool give_luma;
};

/// The functions that return a bool give false for data that breaks a rule or that no picture has.
struct Kernels {
  /// Writes coefficients into zeroed blocks, from the index `done` on, until it reaches `end` or
  /// the tokens run out. Drops those that it has used, and returns the index that it has reached.
  std::uint32_t (*expand)(const Pattern* patterns, std::span<const Token>& tokens,
                          std::int16_t* blocks, std::uint32_t done, std::uint32_t end);

  /// Decodes a scan of a progressive frame. `dc` has an entry for each of the frame's blocks.
  bool (*decode_dc)(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
                    std::int16_t* dc);
  bool (*decode_ac)(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
                    AcPlane plane);

  /// Makes eight rows of samples. It may write the samples of one block more.
  bool (*inverse_dct)(const BlockRow& row, const QuantisationTable& table, std::uint8_t* samples,
                      std::size_t pitch);

  // These interpolate three parts of the nearest sample with one of the next.
  /// The rows must repeat their first and last sample. They are the same at full height.
  void (*double_width)(const std::uint8_t* near, const std::uint8_t* far, bool is_full_height,
                       std::uint8_t* out, std::size_t width);
  void (*double_height)(const std::uint8_t* near, const std::uint8_t* far, bool is_odd_row,
                        std::uint8_t* out, std::size_t width);

  // These write nothing past the end of the row.
  void (*make_rgb)(const SampleRows& samples, std::uint8_t* out);
  void (*make_gray)(const SampleRows& samples, const GrayWeights& weights, std::uint8_t* out);

  /// Transforms and quantises a row of blocks, and one more if their number is odd.
  void (*forward_dct)(const std::uint8_t* samples, std::size_t pitch, std::size_t count,
                      const Quantiser& quantiser, std::int16_t* blocks);
  /// `prediction` is the DC of the block before, and becomes that of the last one.
  void (*encode)(const std::int16_t* blocks, std::size_t count, const SymbolCodes& codes,
                 int& prediction, BitWriter& writer);
};

/// Gives null unless the current SIMD target is SSE4 or better, where these beat libjpeg-turbo's.
const Kernels* find_kernels();

/// Fills in the pieces' tokens and exits. `tokens` has room for all the lanes. This one kernel
/// needs no vectors, and so exists on every target.
void tokenise(const TokenTables& tables, const std::uint8_t* data, std::span<Piece> pieces,
              Token* tokens);

}  // namespace grayhound::io::jpeg
