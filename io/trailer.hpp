#pragma once

#include "io/file/file_view.hpp"
#include "io/image/image.hpp"

namespace grayhound::io {

inline constexpr std::string_view kTrailerLoss = "the data after the end of its image is left out";

struct Format;

/// Throws the FileError for a pipe that brings a sequence of images, as ffmpeg's image2pipe does.
[[noreturn]] void refuse_several_images();

/// Calls refuse_several_images() if the input is a pipe, and its reader found a further image file
/// after the end of the first.
void require_one_image_in_pipe(Input& input, const Format& format, const ImageInfo& finished);

/// Whether an image file begins here, after any padding.
bool begins_image(Bytes bytes);

/// Whether bytes only fill a gap: they are zeros, 0xff or white space.
bool is_padding(Bytes bytes);

/// Records the loss of what follows the end of an image: a further image, or anything but padding.
void lose_trailer(Bytes trailer, ImageInfo& info);

/// The bytes from `begin` to `end`, or as many of them as tell what they are. Empty for padding.
ByteVector data_between(const FileView& file, std::uint64_t begin, std::uint64_t end);

/// As much of what follows `offset` as tells what it is, without reading a large file whole. Empty
/// for padding. A pipe must stand at `offset`, and only its next bytes are looked at.
ByteVector trailer_at(Input& input, std::uint64_t offset);

}  // namespace grayhound::io
