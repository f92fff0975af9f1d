#pragma once

#include "core/buffer.hpp"
#include "io/formats/tiff/file.hpp"

namespace grayhound::io::tiff {

/// Finds the damage in the current page's strips or tiles that libtiff does not report. It reads
/// uncompressed ones whatever their length, and skips the checksum of a Deflate stream that gives
/// too much.
///
/// libjpeg reports only the first flaw of each strip, so a harmless one can hide a later one.
class PieceCheck {
 public:
  PieceCheck(File& file, const Input& input) : file_(file), input_(input) {}

  /// Throws FileError unless the piece that begins at this place is whole.
  void require_whole(std::uint32_t x, std::uint32_t y, std::uint16_t plane);

  [[nodiscard]] bool is_deflated();

  /// Whether a Deflate piece, as decoded, has the checksum that is stored at its end. That spares
  /// inflating it twice. False says only that require_whole() must decide.
  bool vouches_for(std::uint32_t index, Bytes decoded, std::size_t row_bytes,
                   std::size_t pixel_bytes);

 private:
  /// Returns the inflated size.
  std::uint64_t inflate(std::uint64_t offset, std::uint64_t size, std::uint64_t most);

  File& file_;
  const Input& input_;
  /// Some writers pad each last strip to the height of the others. Far more is a bomb.
  std::uint64_t surplus_left_ = std::uint64_t{1} << 30U;
  Buffer memory_;
};

}  // namespace grayhound::io::tiff
