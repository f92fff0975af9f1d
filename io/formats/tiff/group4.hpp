#pragma once

#include <span>

#include "io/bytes.hpp"

namespace grayhound::io::tiff {

/// Codes packed rows, in which a set bit is black, as one strip of CCITT Group 4.
ByteVector encode_group4(std::span<std::uint8_t> rows, std::uint32_t width);

}  // namespace grayhound::io::tiff
