#pragma once

#include <array>

#include "io/image/image.hpp"

// The two kinds of BMP data that both stb_image and OpenCV misread. Rows stay in stored order.
namespace grayhound::io::bmp {

/// Takes run-length data of 4 or 8 bits off `data`, and gives a palette index for each pixel.
ByteVector unpack_runs(Bytes& data, const ImageInfo& info, unsigned bits);

/// Pixels of 16 or 32 bits with a mask for each of red, green, blue and alpha, as 8-bit samples.
ByteVector unpack_fields(Bytes data, const ImageInfo& info, unsigned bits,
                         const std::array<std::uint32_t, 4>& masks);

}  // namespace grayhound::io::bmp
