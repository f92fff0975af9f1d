#pragma once

#include <optional>

#include "io/formats/jpeg/markers.hpp"

// A strict and slow reading of every Huffman code, for the rare files on which a decoder's word is
// not enough. It takes sequential JPEG of 8 or 12 bits, and lossless JPEG.
namespace grayhound::io::jpeg {

/// Whether the file is of such a kind, with its own tables and all its components in one scan.
bool can_walk_scan(const FileView& file);

/// The offset just after the scan. Nothing unless the scan can be walked, has exactly the codes of
/// its picture, and is padded with ones as the standard asks, or else `any_padding` is set.
std::optional<std::uint64_t> end_of_whole_scan(const FileView& file, bool any_padding = false);

}  // namespace grayhound::io::jpeg
