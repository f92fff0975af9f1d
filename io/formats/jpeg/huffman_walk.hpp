#pragma once

#include <optional>

#include "io/formats/jpeg/markers.hpp"

// A strict reading of every Huffman code, for the rare files on which a decoder's word is not
// enough. It takes sequential and progressive JPEG of 8 or 12 bits, and lossless JPEG.
namespace grayhound::io::jpeg {

/// Whether the file is sequential or lossless, with all its components in one scan.
bool can_walk_scan(const FileView& file);

/// The offset just after the scan. Nothing unless the scan can be walked, has exactly the codes of
/// its picture, and is padded with ones as the standard asks, or else `any_padding` is set.
std::optional<std::uint64_t> end_of_whole_scan(const FileView& file, bool any_padding = false);

/// What lies between the last block of a scan or a restart interval and the next marker. The worst
/// comes last.
enum class SpareBytes : std::uint8_t {
  none,     ///< At most zeros and 0xff.
  junk,     ///< Bytes that are no part of the picture.
  codes,    ///< The true end of the picture's data, so that there is damage before it.
  unknown,  ///< A code breaks the rules, or the file cannot be walked.
};

/// Walks all the scans of a picture whose file ends at `end`, or has its trailer there.
SpareBytes find_spare_bytes(const FileView& file, std::uint64_t end);

}  // namespace grayhound::io::jpeg
