#pragma once

#include <cstddef>
#include <cstdint>

namespace grayhound {

/// Compressed data that a device is to unpack. The host has taken off any wrapper.
struct PackedStream {
  enum class Coding : std::uint8_t {
    zlib,  ///< Deflate, with the Adler-32 of its bytes.
    gzip,  ///< Deflate, with their CRC-32.
    /// A piece of a long Deflate stream, which begins with a block. It gives as many whole blocks
    /// as there are data and room for.
    deflate_piece,
    lzw,  ///< This is TIFF's variant.
  };

  /// Places in the data then fit 31 bits.
  static constexpr std::size_t kMostDataBytes = std::size_t{1} << 28U;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
  /// A match of Deflate reaches back this far.
  static constexpr std::uint32_t kWindowBytes = 32768;

  Coding coding;
  std::uint32_t begin, end;  ///< These count the bits of the data.
  std::uint32_t bytes;       ///< It gives this many. A piece may give fewer.
  /// For a piece, this is the CRC-32 of all that came before it.
  std::uint32_t checksum;
};

}  // namespace grayhound
