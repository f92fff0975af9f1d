#pragma once

#include <span>

#include "core/image_batch.hpp"
#include "io/format.hpp"

// How a file gets to a GPU's decoder, and how pixels that it has decoded get back to the readers'
// users.
namespace grayhound::io {

struct IndexedImage {
  ImageInfo info;
  ImageIndex index;
  const Format* format = nullptr;
};

/// Gives the format of an input that a GPU can probably decode, and else null. It reads little.
/// Throws FileError.
const Format* format_for_gpu(Input& input, const ReadOptions& options);

/// Describes a whole file of such a format, and leaves its coded data at the start of its memory.
/// Gives nothing for a file that the CPU must decode or refuse.
///
/// That includes an interlaced or animated PNG, one with gray of fewer than 8 bits or a transparent
/// colour outside a palette, and a TIFF with several pages, separate planes, a palette, a mask or
/// samples that are not whole bytes.
std::optional<IndexedImage> index_image(const Format& format, const std::string& path,
                                        std::span<std::uint8_t> file, const ReadOptions& options);

/// All pixels of a file, as its reader would give them.
struct DecodedPixels {
  const Format& format;
  const ImageInfo& info;
  Bytes rows;
  std::size_t pitch;
};

/// The pixels must outlive the reader.
std::unique_ptr<ImageReader> read_decoded(const DecodedPixels& pixels);

}  // namespace grayhound::io
