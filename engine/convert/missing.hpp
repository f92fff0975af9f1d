// A value that is missing in the input stays missing in gray's output, in the best way that the
// format has: as NaN, as a nodata value, or as a transparent pixel. Failing those, it is black.
//
// Integers in npy or raw get the file's nodata value if their type stays the same. In a TIFF, the
// nodata value is 0 after a stretch and 1 after a threshold, and a mask becomes alpha, or a nodata
// value for signed and wide integers. --alpha black or white paints the pixels that would be
// transparent.
#pragma once

#include "core/buffer.hpp"
#include "engine/convert/route.hpp"

namespace grayhound::engine {

/// How an output shows its missing pixels.
struct Marking {
  bool is_needed = false;
  Number value = 0;  ///< This becomes their gray.
  /// The value means missing, so a valid pixel that would have it gets the next one instead.
  bool is_nodata = false;
  bool is_transparent = false;
  /// The output gains its alpha or its nodata only if a pixel is missing. A first reading tells.
  bool depends_on_pixels = false;
};

/// `gray` comes with the source's nodata, and gets the alpha or the nodata that the marking needs.
Marking choose_marking(const Request& request, const io::Format& source_format,
                       const io::Samples& stored, const io::Format& format, const Route& route,
                       bool has_missing_pixels, io::ImageInfo& gray);

/// Takes gray pixels of `channels` samples, and gives them with the type and channels of `gray`.
const std::byte* apply_marking(const Marking& marking, const io::Samples& gray,
                               const std::byte* from, int channels, const std::uint8_t* marks,
                               std::size_t pixels, Buffer& memory);

}  // namespace grayhound::engine
