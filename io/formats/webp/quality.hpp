#pragma once

#include "io/bytes.hpp"

namespace grayhound::io::webp {

/// The quality, from 1 to 99, at which libwebp chooses quantisers like those of a VP8 chunk.
int quality_of(Bytes bitstream);

}  // namespace grayhound::io::webp
