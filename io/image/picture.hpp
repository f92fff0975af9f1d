#pragma once

#include "core/buffer.hpp"
#include "core/luma.hpp"
#include "io/image/image.hpp"

// From the samples that a file stores to a picture: gray or RGB, with straight alpha if there is
// any, as u8, u16 or f32 with black at 0.
namespace grayhound::io {

/// The coding of an image, also of one that is a picture already.
SampleCoding coding_of(const Samples& stored);

/// What to_picture() gives. Its losses say how that differs from the stored samples.
ImageInfo picture_of(const ImageInfo& stored);

/// Throws FileError if the bands make no picture.
void require_picture(const Samples& stored);

/// Whether the samples are an 8-bit picture as they are, of which no pixel can be missing.
bool is_plain_picture(const Samples& stored);

/// The type of a picture's samples.
DType picture_type(DType stored);

/// The first step of to_picture(): every band as the type of a picture, and over its range.
void scale_samples(DType type, const SampleCoding& coding, const std::byte* from,
                   std::size_t samples, std::byte* to);

/// The gray of RGB pixels of any integer type, in that type, by the kernels' integer formula.
const std::byte* integer_gray(const Samples& stored, const Weights& weights, const std::byte* from,
                              std::size_t pixels, Buffer& scratch);

/// Returns `from` if those pixels are a picture's already, and else memory of `scratch`.
const std::byte* to_picture(const Samples& stored, const std::byte* from, std::size_t pixels,
                            Buffer& scratch);

}  // namespace grayhound::io
