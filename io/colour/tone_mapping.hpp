// Tone mapping shows PQ and HLG in sRGB. The coded values become the light of a display by ITU-R
// BT.2100, and that light gets the primaries of BT.709. The EETF of ITU-R BT.2390 then compresses
// each of red, green and blue into the range of a display whose peak is HDR's reference white.
//
// The source's peak is taken as the greatest that its curve allows, which is 10,000 cd/m² for PQ
// and 1000 for HLG. So no highlight is clipped, and the files of a batch stay comparable. Reference
// white becomes level 195 of 255 from PQ, and 229 from HLG.
#pragma once

#include <cstddef>

#include "core/dtype.hpp"
#include "io/colour/profile.hpp"

namespace grayhound::io {

/// The light, from 0 to 1, that a coded gray has after tone mapping.
double tone_mapped_light(int transfer, double value);

/// Takes RGB pixels, with alpha if `channels` is 4. `to` may be `from`. Thread-safe.
void tone_map(CodePoints space, DType type, const std::byte* from, std::size_t pixels, int channels,
              std::byte* to);

}  // namespace grayhound::io
