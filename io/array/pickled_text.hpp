#pragma once

#include "io/bytes.hpp"

namespace grayhound::io {

/// Whether the bytes are NumPy's whole pickle of an array whose objects are all strings or None,
/// as pandas gives for a column of names. The pickle's instructions are only listed, never run.
bool is_pickled_text(Bytes pickle);

}  // namespace grayhound::io
