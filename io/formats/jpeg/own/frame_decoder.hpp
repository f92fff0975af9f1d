#pragma once

#include "io/formats/jpeg/own/held_coefficients.hpp"
#include "io/formats/jpeg/own/planes.hpp"
#include "io/formats/jpeg/own/sequential_scan.hpp"

namespace grayhound::io::jpeg {

/// Decodes an indexed JPEG to the pixels that libjpeg gives. It takes only flawless data, and
/// leaves every verdict to libjpeg.
///
/// On its own it decodes one row of MCUs at a time, and makes the pixels where they are wanted.
/// With other threads it makes a band of pixels ahead, and each thread takes a row of MCUs.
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
  /// Each thread works in one of these.
  struct Scratch {
    std::vector<Token> tokens;
    Buffer blocks, upsampled;
  };

  [[nodiscard]] std::uint32_t pixel_rows_of(std::uint32_t mcu_rows) const;
  bool decode_band();
  void share_band(std::uint32_t first, std::uint32_t end);
  bool decode_row(std::uint32_t mcu_row, Scratch& scratch);
  bool read_row(SequentialScan& scan, std::uint32_t row, Scratch& scratch);

  const Kernels& kernels_;
  JpegIndex index_;
  const JpegFrame& frame_ = index_.frame;
  const std::uint8_t* data_;
  bool is_shared_;
  CodecThreads::Loan threads_{is_shared_};
  std::vector<Scratch> scratch_;

  /// These count rows of MCUs.
  std::uint32_t mcu_rows_, band_rows_, decoded_rows_ = 0;
  /// These count rows of pixels.
  std::uint32_t band_start_ = 0, band_end_ = 0, given_ = 0;
  std::deque<SequentialScan> scans_;
  HeldCoefficients held_;
  Planes planes_;

  LargeBuffer band_;
  Turns transformed_;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace grayhound::io::jpeg
