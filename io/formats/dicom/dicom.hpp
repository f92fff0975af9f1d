#pragma once

#include "io/file/input.hpp"

namespace grayhound::io {

/// Whether the input is a whole DICOM object of a kind that has no pixels, such as a DICOMDIR, a
/// report or a treatment plan. An image that has lost its pixels is none. Throws FileError.
bool is_dicom_without_pixels(Input& input);

}  // namespace grayhound::io
