#pragma once

#include <optional>
#include <string>

#include "io/formats/tiff/rows.hpp"

namespace grayhound::io::tiff {

/// Reads the mask band of a page. That is another image of the same size, in the page's own file or
/// in one beside it, whose samples are 0 where a pixel is missing.
class MaskBand {
 public:
  /// For the masks inside a file.
  MaskBand(Input& input, std::uint64_t max_pixels) : view_(input), rows_(input, max_pixels) {}
  /// For a file that holds only a mask.
  MaskBand(const std::string& path, std::uint64_t max_pixels)
      : own_file_(path), view_(*own_file_), rows_(*own_file_, max_pixels) {}

  /// Moves to the IFD at `offset`, or to the first. Adds the memory that it will hold to `page`.
  void open(std::optional<std::uint64_t> offset, ImageInfo& page);
  void start(const std::optional<Crop>& crop) { rows_.start(crop); }
  /// Gives a byte for each pixel of the next row, or null if that lies outside the crop.
  const std::uint8_t* next();

 private:
  std::optional<Input> own_file_;
  FileView view_;
  Rows rows_;
  ImageInfo info_;
  ByteVector first_band_;
};

}  // namespace grayhound::io::tiff
