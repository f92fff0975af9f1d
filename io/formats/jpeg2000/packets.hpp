#pragma once

#include "io/formats/jpeg2000/codestream.hpp"

namespace grayhound::io::jpeg2000 {

/// Whether the wavelet is irreversible, or the encoder has left out the last bits of its
/// coefficients. False where the codestream has a rare feature that hides the answer.
bool is_lossy(const Codestream& stream);

}  // namespace grayhound::io::jpeg2000
