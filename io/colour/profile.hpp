#pragma once

#include <optional>

#include "io/bytes.hpp"
#include "io/colour/curve.hpp"

// Reads and writes the parts of ICC profiles that need no colour library.
namespace grayhound::io {

/// Whether a profile is one of the many copies of sRGB.
bool is_srgb(Bytes profile);

/// The light of the grays of an RGB or a gray profile. Gives nothing if the profile has lookup
/// tables in place of curves, or is damaged.
std::optional<ToneCurve> curve_of_profile(Bytes profile);

struct CodePoints {
  int primaries;
  int transfer;
};

/// What a profile's `cicp` tag says. That is how a profile names PQ or HLG.
std::optional<CodePoints> code_points_of(Bytes profile);

/// Makes a profile of version 2, which every reader knows. Its bytes depend on the curve alone.
ByteVector make_gray_profile(const ToneCurve& curve);

}  // namespace grayhound::io
