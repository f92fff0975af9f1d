#pragma once

#include <vector>

#include "core/packed_stream.hpp"

// The structure of a PNG or a TIFF, whose rows of samples are predicted and then compressed.
namespace grayhound {

struct RasterShape {
  /// One thread goes along a row, and a PNG's rows wait for each other, so longer sides would take
  /// too long. No JPEG can have a longer one either.
  static constexpr std::uint32_t kLongestSide = 65500;

  enum class Predictor : std::uint8_t { none, horizontal, floating_point, png_filters };

  std::uint32_t width, height;
  std::uint32_t channels;  ///< These are the pixel's, after any palette.
  std::uint32_t sample_bytes;
  /// If this is not 0, the file stores indices of so many bits in place of the pixels.
  std::uint32_t index_bits;
  /// This is the size of a strip or a tile. A PNG is one strip.
  std::uint32_t piece_width, piece_rows;
  bool is_big_endian;
  Predictor predictor;

  [[nodiscard]] constexpr std::uint32_t pixel_bytes() const { return channels * sample_bytes; }
  /// This leaves out the byte that names a PNG's filter.
  [[nodiscard]] constexpr std::uint32_t piece_row_bytes() const {
    return index_bits != 0 ? (piece_width * index_bits + 7) / 8 : piece_width * pixel_bytes();
  }
};

struct RasterIndex {
  RasterShape shape{};
  /// There is one for each strip or tile, row after row.
  std::vector<PackedStream> streams;
  /// Each entry has red in its lowest byte, and then green, blue and alpha.
  std::vector<std::uint32_t> palette;
  std::size_t data_bytes = 0;
};

}  // namespace grayhound
