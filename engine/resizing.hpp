// The resize is a step of the pipeline, for gray, for the measures and for the pictures that a
// program reads. It stands between two steps of its client. The first makes the samples that are to
// be filtered, such as the gray, and the second gives the result its depth and its missing values.
#pragma once

#include "cpu/resizer.hpp"
#include "engine/decoder.hpp"
#include "engine/run/chunks.hpp"
#include "io/image/image.hpp"

namespace grayhound::engine {

/// Throws FileError if the result is past the limit.
Frame whole_frame_for(const Framing& framing, const io::ImageInfo& page,
                      const io::ReadOptions& read);
/// Does the same, but gives nothing if every pixel stays as it is.
std::optional<Frame> frame_for(const Framing& framing, const io::ImageInfo& page,
                               const io::ReadOptions& read);

/// Gives the items of a started page, with each of its frames resized.
class Resizing {
 public:
  /// Makes pixels of the resizer's spec. They may lie in the memory of the worker that it is given.
  using FirstStep = std::function<const std::byte*(Values items, Worker&)>;

  /// A reader that makes the gray itself has smaller items than its samples say.
  Resizing(io::Reader& reader, std::size_t item_bytes, const Frame& frame,
           const cpu::ResizeSpec& spec, FirstStep first_step, const Worker& owner);

  /// The result reads through this object.
  Chunks chunks();
  /// Takes whole rows, and returns fewer pixels only where the frames of a pipe end.
  std::size_t read(std::byte* to, std::size_t pixels);

 private:
  /// Returns false if the input ends where a frame would begin.
  bool read_strip();
  const std::byte* source_row(std::uint64_t row);

  io::Reader& reader_;
  std::size_t item_bytes_;
  Frame frame_;
  cpu::ResizeSpec spec_;
  FirstStep first_step_;
  /// Any thread may read, while its own worker's memory holds an earlier chunk.
  Worker worker_;
  std::unique_ptr<cpu::Resizer> resizer_;
  std::uint32_t rows_done_ = 0;
  Buffer strip_;
  std::uint64_t strip_begin_ = 0, strip_end_ = 0;
  const std::byte* prepared_ =
      nullptr;  ///< This is the strip after the first step, if it was used.
};

/// Copies one channel of `values` into pixels of the spec, with its marks if the spec has any.
/// `values` has `step` samples for each pixel, and `marks` may be null if none is missing.
void pack_channel(const cpu::ResizeSpec& spec, int channel, Values values, int step,
                  const std::uint8_t* marks, std::byte* pixels);

/// Sets the marks of the pixels in which this channel is missing.
void unpack_marks(const cpu::ResizeSpec& spec, int channel, Values pixels, std::uint8_t* marks);

}  // namespace grayhound::engine
