#pragma once

#include <string>
#include <vector>

#include "io/format.hpp"

namespace grayhound::io {

/// Erases every preview of the colour picture from the metadata. A picture that may be more than a
/// preview goes too, and is a loss.
void erase_previews(ImageInfo& gray);

/// Gives the metadata the form in which a format can hold most of it.
void fit_metadata(const Format& format, Metadata& metadata);

/// A sentence for each part of the metadata that a format's writer does not keep.
std::vector<std::string> left_out_by(const Format& format, const Metadata& metadata);

/// Records the loss if a format keeps fewer bits of a 16-bit sample than the source had.
void note_kept_bits(const ImageInfo& stored, const Format& format, ImageInfo& gray);

}  // namespace grayhound::io
