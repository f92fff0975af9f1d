#pragma once

#include "io/bytes.hpp"

// Metadata often holds a small copy of the picture. That would keep the colours in a gray file, and
// may show what was cropped away. Each function erases all such copies from one kind of block, and
// leaves the rest valid. Damage is never an error.
//
// A preview in a maker's own coding is not recognised, so only --strip removes it.
namespace grayhound::io {

inline constexpr std::string_view kPhotoshopPrefix{"Photoshop 3.0\0", 14};

/// Zeros take their place, so that nothing moves. The block loses its end if that held nothing
/// else.
void erase_exif_previews(ByteVector& block);

void erase_xmp_previews(ByteVector& packet);

/// Photoshop's image resources, from the first signature on.
void erase_photoshop_previews(ByteVector& resources);

void erase_iptc_previews(ByteVector& records);

/// For the value of a TIFF tag, which may be any of the last three. It keeps its size.
void erase_previews_in_tag(std::uint16_t tag, std::span<std::uint8_t> value);

/// For a block of any of these kinds, with or without the prefix that it has in a JPEG.
void erase_previews_by_content(ByteVector& block);

/// Overwrites the places, as far as they lie in `data`. They may overlap.
void fill_extents(std::span<std::uint8_t> data, std::vector<Extent> places, std::uint8_t filler);

}  // namespace grayhound::io
