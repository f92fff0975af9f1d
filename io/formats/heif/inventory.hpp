#pragma once

#include "io/formats/heif/container.hpp"

namespace grayhound::io::heif {

/// Takes the primary image's EXIF and XMP, counts the other images as pages, and records the loss
/// of every other part.
void take_inventory(const Container& file, ImageInfo& info);

}  // namespace grayhound::io::heif
