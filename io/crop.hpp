#pragma once

#include "io/image/image.hpp"

namespace grayhound::io {

/// Makes the metadata of a page true of these rows and columns of it. What cannot be corrected
/// becomes a loss.
void crop_metadata(const Crop& crop, ImageInfo& info);

}  // namespace grayhound::io
