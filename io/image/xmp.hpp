#pragma once

#include <optional>

#include "io/bytes.hpp"

// The few properties of an XMP packet that must agree with the pixels.
namespace grayhound::io::xmp {

/// 1 to 8, if the packet has a valid one.
std::optional<int> orientation_of(Bytes packet);

/// Resets the orientation, and swaps the sizes and resolutions if `transposed`.
void make_upright(ByteVector& packet, bool transposed);

/// Makes the packet of a motion photo say that no video follows.
void disown_video(ByteVector& packet);

/// `packet` with the descriptions of `extension` added. Nothing if either is not RDF.
std::optional<ByteVector> merged(Bytes packet, Bytes extension);

}  // namespace grayhound::io::xmp
