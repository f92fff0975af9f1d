#pragma once

#include <optional>

#include "io/colour/profile.hpp"
#include "io/image/image.hpp"

namespace grayhound::io {

/// What a file says of its tone curve. A profile overrules code points, and those overrule a PNG's
/// gamma.
struct SourceCurve {
  /// The curve, unless it is PQ or HLG, or counts as sRGB's.
  std::optional<ToneCurve> curve;
  bool is_from_profile = false;
  /// A tag says that the curve is not sRGB's, but a profile overrules it.
  bool has_overruled_tag = false;
  bool has_damaged_profile = false;
};

/// Only a profile of lookup tables makes this load the colour library.
SourceCurve source_curve_of(const ImageInfo& stored);

/// The code points of an image in PQ or HLG, from its tags or its profile.
std::optional<CodePoints> hdr_space_of(const Metadata& metadata);

/// Erases the chunks in which a PNG gives its curve.
void erase_curve_chunks(Metadata& metadata);

}  // namespace grayhound::io
