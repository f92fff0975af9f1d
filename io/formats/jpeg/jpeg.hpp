#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/ycbcr.hpp"
#include "io/image/image.hpp"

// What JPEG offers beyond its Format.
namespace grayhound::io::jpeg {

inline constexpr int kDefaultQuality = 95;

/// Copies the luma coefficients to a gray JPEG, with no new loss. The orientation tag stays, even
/// under `strip`. `reserve` is told how much memory that will take.
void drop_chroma(Bytes file, Output& output, bool strip,
                 const std::function<void(std::uint64_t)>& reserve);

/// Reads the pixels that drop_chroma() keeps.
std::unique_ptr<ImageReader> read_luma(Input& input);

struct PlainJpeg {
  ImageInfo info;
  JpegLayout layout;
};

/// The header of a file that a hardware decoder can take: one Huffman scan of gray or YCbCr, with
/// chroma at full or half size. Nothing for any other, or for a header with the slightest flaw.
std::optional<PlainJpeg> read_plain_header(Bytes file);

/// Whether such a file's scan holds valid codes for exactly its blocks, and then the end marker.
/// Hardware decoders report none of this, and fill what is missing from earlier pictures.
bool is_intact(Bytes file);

/// A whole gray image as a file in memory.
ByteVector encode(const ImageInfo& info, const std::uint8_t* pixels, int quality);

struct TestPicture {
  JpegLayout layout;
  ByteVector file;
  ByteVector pixels;  ///< As libjpeg decodes them.
};

/// Gray noise, in which a decoder that rounds differently is wrong at many pixels.
TestPicture make_test_picture();

}  // namespace grayhound::io::jpeg
