#pragma once

#include "io/format.hpp"

namespace grayhound::io {

/// Records what the gray image ignores of the stored colours, and drops the tags that no longer
/// describe it.
void note_colour(const ImageInfo& stored, bool to_srgb, const Format& format, ImageInfo& gray);

}  // namespace grayhound::io
