#pragma once

#include "io/image/image.hpp"

// The lossy compressions of TIFF. Of these only JPEG holds gray, so it is the one that we write.
// Under --in-place, each page goes by its own compression. A page with alpha, or any page under
// --compression, is written without loss.
namespace grayhound::io::tiff {

/// Of the page that `ifd` describes.
Quality quality_of(const FileView& file, const Ifd& ifd);

/// One strip or tile of 8-bit gray as a JPEG stream with its own tables. `rows` has whole rows of
/// `page`, of which the piece takes the columns from `left` on. Beyond their edges, it repeats the
/// last column and row.
ByteVector encode_jpeg_piece(const ImageInfo& page, Bytes rows, std::uint64_t left,
                             std::uint64_t width, std::uint64_t height);

}  // namespace grayhound::io::tiff
