#pragma once

#include <optional>

#include "core/jpeg/index.hpp"
#include "io/image/indexed_image.hpp"

namespace grayhound::io::jpeg {

class Decompressor;

/// Describes a file for our own decoders, and copies its entropy-coded data to `data`, which needs
/// room for the whole file. That may be the file's own memory: the data begins where the first scan
/// does, and what lies before that or after the end marker stays as it is.
///
/// Gives nothing, and so leaves the file to libjpeg, unless it is a single, complete, Huffman-coded
/// picture in gray, YCbCr or RGB whose markers have not the slightest flaw.
std::optional<IndexedImage> read_index(Bytes file, std::uint8_t* data);

struct IndexedPicture {
  JpegIndex index;
  std::size_t end;  ///< The offset of what follows the end marker.
};

/// Does the same for the first picture of a file whose header has just been read, whatever follows.
std::optional<IndexedPicture> index_picture(Decompressor& header, Bytes file, std::uint8_t* data);

}  // namespace grayhound::io::jpeg
