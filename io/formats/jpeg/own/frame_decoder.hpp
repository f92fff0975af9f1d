#pragma once

#include "io/formats/jpeg/own/planes.hpp"
#include "io/formats/jpeg/own/sequential_scan.hpp"

namespace grayhound::io::jpeg {

/// Decodes an indexed JPEG to the pixels that libjpeg gives, a band of rows at a time. It takes
/// only flawless data, and leaves every verdict to libjpeg.
class FrameDecoder {
 public:
  /// Gives the memory that a decoder on this thread takes for sharing its work with others.
  static std::uint64_t shared_bytes(std::uint64_t width, std::uint64_t height);

  /// `data` is the index's, and kDataPadding bytes more. It must outlive the decoder.
  FrameDecoder(const Kernels& kernels, JpegIndex index, const std::uint8_t* data);
  FrameDecoder(const FrameDecoder&) = delete;
  FrameDecoder& operator=(const FrameDecoder&) = delete;
  ~FrameDecoder() = default;

  /// Returns true if the rows of a colour picture will now be its gray.
  bool make_gray(const Weights& weights) { return planes_.make_gray(weights); }

  /// Gives the next rows, in RGB or gray. Returns fewer if it has doubts about the data, and must
  /// not be called again then. The last row comes only if all the data is flawless.
  std::size_t read(std::uint8_t* to, std::size_t rows);

 private:
  bool decode_band();
  bool read_band(SequentialScan& scan, std::uint32_t first, std::uint32_t end);
  bool transform_run(const JpegScan& scan, std::uint32_t row, std::uint32_t column,
                     std::uint32_t mcus, const std::int16_t* blocks);
  bool decode_progressive_scans();
  bool transform_held_row(std::uint32_t mcu_row);

  const Kernels& kernels_;
  JpegIndex index_;
  const JpegFrame& frame_ = index_.frame;
  const std::uint8_t* data_;
  CodecThreads::Loan threads_;
  unsigned thread_count_;
  /// These two count rows of MCUs.
  std::uint32_t band_rows_, decoded_rows_ = 0;
  /// These two count rows of pixels.
  std::uint32_t ready_ = 0, given_ = 0;
  Planes planes_;

  std::deque<SequentialScan> scans_;
  std::vector<Buffer> runs_;  ///< Each thread that transforms has one for its blocks.

  // A progressive frame has all its coefficients in these.
  std::vector<std::int16_t> dc_;
  Buffer ac_[3];
};

}  // namespace grayhound::io::jpeg
