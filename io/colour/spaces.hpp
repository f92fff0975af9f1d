#pragma once

#include <optional>

#include "io/colour/curve.hpp"
#include "io/modules/colour_interface.hpp"

// What the code points of ITU-T H.273 say of colours.
namespace grayhound::io {

inline constexpr int kLinearTransfer = 8, kPqTransfer = 16, kHlgTransfer = 18;

inline bool is_hdr(int transfer) { return transfer == kPqTransfer || transfer == kHlgTransfer; }

/// Unspecified code points count as sRGB's.
bool is_srgb(int primaries, int transfer);

/// Gives nothing for PQ and HLG, and for a code that is unspecified or unknown.
std::optional<ToneCurve> curve_of_transfer(int transfer);

/// Nothing for code points that are unknown, or that no profile can express.
std::optional<module::RgbSpace> space_of(int primaries, int transfer);

}  // namespace grayhound::io
