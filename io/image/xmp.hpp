#pragma once

#include <optional>
#include <vector>

#include "io/bytes.hpp"

// The few properties of an XMP packet that must agree with the pixels.
namespace grayhound::io::xmp {

/// 1 to 8, if the packet has a valid one.
std::optional<int> orientation_of(Bytes packet);

/// Resets the orientation, and swaps the sizes and resolutions if `transposed`.
void make_upright(ByteVector& packet, bool transposed);

/// Sets the size, and blanks the properties that give places in the old picture. With `has_steps`,
/// it also blanks the resolutions. Returns whether there were any places.
bool crop(ByteVector& packet, std::uint64_t width, std::uint64_t height, bool has_steps);

/// Makes the packet of a motion photo say that no video follows.
void disown_video(ByteVector& packet);

/// The places of the properties that hold thumbnails, in order.
std::vector<Extent> thumbnails_in(Bytes packet);

/// The places of Google's property for a whole further picture, such as the sharp original of a
/// portrait, or the other eye's view.
std::vector<Extent> second_pictures_in(Bytes packet);

/// `packet` with the descriptions of `extension` added. Nothing if either is not RDF.
std::optional<ByteVector> merged(Bytes packet, Bytes extension);

}  // namespace grayhound::io::xmp
