#pragma once

#include <functional>

#include "io/image/whole_image.hpp"
#include "io/modules/library.hpp"
#include "io/modules/photo_interface.hpp"

// Calls into the modules that are a PhotoCodec. Each throws FileError.
namespace grayhound::io::module {

using PartSink = std::function<void(std::string_view type, Bytes data)>;

Header describe(Library library, Bytes file, std::uint64_t max_pixels, const PartSink& take);

/// Sets the size, the samples and the colour tags.
void apply_header(const Header& header, ImageInfo& info);

struct FrameOptions {
  std::uint64_t max_pixels;
  /// How many the library may run by itself, the caller's among them.
  unsigned threads = 1;
  Layer layer;
};

/// For a codec that gives planes. The frame lives only during `take`.
void decode_frame(Library library, Bytes stream, const FrameOptions& options,
                  const std::function<void(const Frame&)>& take);

/// For a codec that gives pixels, which must be as `info` says.
void decode_pixels(Library library, Bytes file, const ImageInfo& info, Buffer& pixels,
                   const PartSink& take);

/// `quality` is for images that bring none of their own.
std::unique_ptr<ImageWriter> write_photo(Library library, Output& output, int quality);

}  // namespace grayhound::io::module
