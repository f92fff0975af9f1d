#pragma once

#include "io/formats/tiff/file.hpp"

// JBIG-KIT is under the GPL, so a module decodes such strips, and the program does not link it.
namespace grayhound::io::tiff {

/// Gives the `size` bytes of a strip or a tile. Throws FileError.
void decode_jbig(File& file, std::uint32_t strip, std::byte* to, std::size_t size);

}  // namespace grayhound::io::tiff
