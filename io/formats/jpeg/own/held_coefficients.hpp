#pragma once

#include <vector>

#include "io/codec_threads.hpp"
#include "io/formats/jpeg/kernels/kernels.hpp"
#include "io/large_buffer.hpp"

namespace grayhound::io::jpeg {

/// Holds all the coefficients of a progressive frame, since each scan adds to every block.
class HeldCoefficients {
 public:
  /// Decodes all the scans. Returns false if any has a flaw.
  bool decode(const Kernels& kernels, const JpegIndex& index, const std::uint8_t* data,
              const CodecThreads::Loan& threads);

  /// Gives the blocks of one row that hold samples. Several threads may take different rows.
  BlockRow row(const JpegFrame& frame, int component, std::uint32_t y);

 private:
  std::vector<std::int16_t> dc_;
  LargeBuffer ac_[3];
};

}  // namespace grayhound::io::jpeg
