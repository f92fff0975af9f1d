#pragma once

#include "io/bytes.hpp"

namespace grayhound::io::webp {

/// Throws FileError if zeros stand in for a part of the content of a VP8 or VP8L chunk.
void require_whole(Bytes bitstream);

/// The same for the ALPH chunk that goes with a lossy `bitstream`.
void require_whole_alpha(Bytes alpha, Bytes bitstream);

}  // namespace grayhound::io::webp
