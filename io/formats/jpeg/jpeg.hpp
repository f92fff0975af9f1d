#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/jpeg_scan.hpp"
#include "core/ycbcr.hpp"
#include "io/image/image.hpp"

// What JPEG offers beyond its Format.
namespace grayhound::io::jpeg {

inline constexpr int kDefaultQuality = 95;

/// Copies the luma coefficients to a gray JPEG, with no new loss. The orientation tag stays, even
/// under `strip`. `reserve` is told how much memory that will take.
/// Returns the number of pictures in the file, of which it copies the first.
std::uint64_t drop_chroma(Bytes file, Output& output, bool strip,
                          const std::function<void(std::uint64_t)>& reserve);

/// Reads the pixels that drop_chroma() keeps.
std::unique_ptr<ImageReader> read_luma(Input& input);

struct PlainJpeg {
  ImageInfo info;
  JpegLayout layout;
  std::unique_ptr<Scan> scan;
};

/// Describes a file that a hardware decoder can take: one Huffman scan of gray or YCbCr, with
/// chroma at full or half size. Nothing for any other, or if its header or markers have the
/// slightest flaw.
std::optional<PlainJpeg> read_plain(Bytes file);

}  // namespace grayhound::io::jpeg
