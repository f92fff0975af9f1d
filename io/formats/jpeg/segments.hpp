#pragma once

#include "io/file/file_view.hpp"
#include "io/image/image.hpp"

// Metadata to and from a JPEG's application segments, whichever encoder makes the rest.
namespace grayhound::io::jpeg {

inline constexpr std::string_view kExtendedXmpPrefix{"http://ns.adobe.com/xmp/extension/\0", 35};
inline constexpr std::size_t kMostSegmentBytes = 65533;

/// Each part of extended XMP has a digest of 32 letters, the size of the whole, its own offset, and
/// then its data.
enum XmpPartField : std::uint8_t { kXmpSizeAt = 32, kXmpOffsetAt = 36, kXmpDataAt = 40 };

/// Appends nothing if there is no data, or too much.
void append_segment(ByteVector& header, int marker, std::string_view prefix, Bytes data);

/// Sets the metadata, the pages and the losses from the segments before the first scan.
void read_segments(const FileView& file, ImageInfo& info);

/// The start marker, JFIF, and the rest of the metadata.
ByteVector make_header(const Metadata& metadata);

/// Whether make_header() has room for the EXIF and XMP blocks; it leaves out what is too long.
bool fits_header(const Metadata& metadata);

/// An encoder's stream without its own start marker and JFIF segment.
Bytes without_header(Bytes stream);

}  // namespace grayhound::io::jpeg
