#pragma once

#include "io/formats/png/chunks.hpp"

// Metadata to and from a PNG's ancillary chunks.
namespace grayhound::io::png {

/// Makes each chunk a part of the metadata, or else a loss.
class AncillaryReader {
 public:
  explicit AncillaryReader(ImageInfo& info) : info_(info) {}

  void read(const Chunk& chunk, bool after_pixels);
  /// Call after the last chunk.
  void finish();

 private:
  /// These return false for a chunk that is to be carried over as it is.
  bool take(const Chunk& chunk);
  bool take_text(const Chunk& chunk);
  void find_transfer();

  ImageInfo& info_;
  /// ImageMagick and exiv2 keep EXIF and XMP as hexadecimal text.
  ByteVector text_exif_;
  ByteVector text_xmp_;
  std::vector<Annotation> exif_texts_;
  std::optional<int> orientation_;
};

/// The chunks that come before the pixel data.
void write_metadata(Output& output, const Metadata& metadata);

/// The chunks that were carried over from one side of the pixel data.
ByteVector carried_chunks(const Metadata& metadata, bool after_pixels);

}  // namespace grayhound::io::png
