#pragma once

#include "io/modules/interface.hpp"

// The plain C boundary of the modules for HEIC, AVIF and JPEG XL. Beyond what a Codec does, they
// read headers, give YCbCr planes, and take settings and threads.
namespace grayhound::io::module {

/// The code points of ITU-T H.273, in which 2 means unspecified.
struct Cicp {
  int primaries = 2;
  int transfer = 2;
  int matrix = 2;
  bool full_range = true;
};

struct Header {
  /// Its bands are gray, RGB or CMYK, and then alpha if there is any.
  Raster raster{};
  /// Of integer samples, which are not stretched to fill their type.
  int bits = 0;
  bool has_alpha = false;
  bool premultiplied = false;
  bool has_further_bands = false;
  /// False where the header does not tell.
  bool lossy = false;
  int orientation = 1;
  std::uint64_t frames = 1;
  Cicp cicp;
};

struct Plane {
  const std::uint8_t* data = nullptr;
  std::size_t row_bytes = 0;
};

/// A decoded video frame. Samples of more than 8 bits take two bytes.
struct Frame {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  int bits = 8;
  int chroma_shift_x = 0;
  int chroma_shift_y = 0;
  /// A gray frame has only `y`.
  Plane y, cb, cr;
  Cicp cicp;
  /// The quality, as in Encoding, that quantises as this frame does. 0 if the codec cannot tell.
  int quality = 0;
  /// Whether blocks have quantisers of their own, which may be far finer than the frame's.
  bool quality_varies = false;
};

/// Which frame of a layered AV1 stream to decode.
struct Layer {
  int operating_point = 0;
  /// A negative number stands for the last layer of the operating point.
  int spatial_id = -1;
};

/// A gray image to encode, with or without alpha.
struct Encoding {
  Raster raster;
  const void* samples;
  int quality;  ///< 1 to 100, which is lossless.
  int transfer;
  Block exif, xmp, profile;
};

struct PhotoHost {
  Host host;
  /// For a larger image, describe() stops once it has the size, and decode() fails.
  std::uint64_t max_pixels;
  /// The most threads that a library may run by itself, the caller's among them.
  int own_threads;
  /// The most threads that run_parallel() uses.
  std::size_t slots;
  /// Hands over a part of the file: "prof" for the profile, "tail" for what follows the image, and
  /// else a box of that type.
  bool (*take_part)(void* context, const char* type, Block data);
  bool (*take_frame)(void* context, const Frame* frame);
  /// Calls `work` for each index. Calls that run at once have different slots.
  bool (*run_parallel)(void* context, std::uint32_t first, std::uint32_t end, void* argument,
                       void (*work)(void* argument, std::uint32_t index, std::size_t slot));
  Layer layer;
};

/// A function is null where the format has no use for it. All are thread-safe.
struct PhotoCodec {
  bool (*describe)(Block file, Header* header, const PhotoHost* host);
  /// Gives the first picture to take_frame(), or else puts it in memory from allocate().
  bool (*decode)(Block file, const PhotoHost* host);
  bool (*encode)(const Encoding* image, const PhotoHost* host);
};

/// Tells the program the cause of a failure, and returns false.
inline bool fail(const PhotoHost* host, const char* cause) {
  host->host.fail(host->host.context, cause);
  return false;
}

/// A module's one symbol, which is a PhotoCodec. Its number changes with this file.
#define GRAYHOUND_MODULE_PHOTO_CODEC grayhound_photo_codec_2

}  // namespace grayhound::io::module
