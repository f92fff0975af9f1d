#pragma once

#include "io/formats/tiff/file.hpp"
#include "io/image/exif.hpp"

// What the current page says besides its pixels. `stored` is its directory as it lies in the file,
// and `contents` the whole file.
namespace grayhound::io::tiff {

Metadata read_metadata(File& file, const Exif& stored);

/// Many formats are TIFF with more inside, which must not pass for a plain picture. Sets
/// `info.loss`, or throws FileError if the page is only a preview, or has lost its palette.
void find_unread_content(File& file, const Exif& stored, Bytes contents, bool first_page,
                         ImageInfo& info);

}  // namespace grayhound::io::tiff
