#pragma once

#include "io/bytes.hpp"

namespace grayhound::io::webp {

/// Throws FileError if zeros stand in for a part of the content of a VP8 or VP8L chunk.
void require_whole(Bytes bitstream);

}  // namespace grayhound::io::webp
