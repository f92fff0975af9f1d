#pragma once

#include "core/jpeg/index.hpp"
#include "io/image/image.hpp"

// The marker segments of a gray JPEG, for scans that libjpeg did not make.
namespace grayhound::io::jpeg {

/// Writes all that comes before the data of a baseline scan that is made with these tables.
void write_start(Output& output, const ImageInfo& image, const EncoderTables& tables);

void write_end(Output& output);

}  // namespace grayhound::io::jpeg
