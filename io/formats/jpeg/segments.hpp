#pragma once

#include <span>

#include "io/image/metadata.hpp"

// Metadata to and from a JPEG's application segments, whichever encoder makes the rest.
namespace grayhound::io::jpeg {

struct Segment {
  int marker;
  Bytes data;
};

void read_segments(std::span<const Segment> segments, Metadata& metadata);

/// More than 1 for a stereo pair or a burst, whose other pictures follow the end marker.
std::uint64_t count_pictures(std::span<const Segment> segments);

/// The start marker, JFIF, and the rest of the metadata.
ByteVector make_header(const Metadata& metadata);

/// Whether make_header() has room for the EXIF and XMP blocks; it leaves out what is too long.
bool fits_header(const Metadata& metadata);

/// An encoder's stream without its own start marker and JFIF segment.
Bytes without_header(Bytes stream);

}  // namespace grayhound::io::jpeg
