#pragma once

#include "io/image/image.hpp"

namespace grayhound::io::dicom {

/// Throws FileError unless a compressed frame holds all the pixels of `info`. The decoder behind
/// OpenCV fills in what is missing, without a word.
void require_whole(std::string_view transfer_syntax, Bytes frame, const ImageInfo& info);

}  // namespace grayhound::io::dicom
