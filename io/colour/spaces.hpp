#pragma once

#include <optional>

#include "io/bytes.hpp"
#include "io/modules/colour_interface.hpp"

// What ICC profiles and the code points of ITU-T H.273 say of colours.
namespace grayhound::io {

/// Whether a profile is one of the many copies of sRGB. It needs no colour library.
bool is_srgb(Bytes profile);

/// Unspecified code points count as sRGB's.
bool is_srgb(int primaries, int transfer);

/// PQ or HLG.
inline bool is_hdr(int transfer) { return transfer == 16 || transfer == 18; }

/// Nothing for code points that are unknown, or that no profile can express.
std::optional<module::RgbSpace> space_of(int primaries, int transfer);

}  // namespace grayhound::io
