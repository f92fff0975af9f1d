#pragma once

#include "io/image/metadata.hpp"

namespace grayhound::io::jpeg {

/// Erases the previews in the segments that a JPEG carries over as annotations. Those of extended
/// XMP are rewritten from Metadata::extended_xmp, which must have kept its size.
void erase_segment_previews(Metadata& metadata);

}  // namespace grayhound::io::jpeg
