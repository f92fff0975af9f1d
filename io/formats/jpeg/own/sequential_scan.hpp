#pragma once

#include "io/formats/jpeg/kernels/kernels.hpp"
#include "io/formats/jpeg/own/sharing.hpp"
#include "io/formats/jpeg/own/token_stream.hpp"

namespace grayhound::io::jpeg {

/// Gives the blocks of a sequential scan in the order in which they are coded.
class SequentialScan {
 public:
  /// All the arguments must outlive the object.
  SequentialScan(const Kernels& kernels, const JpegIndex& index, const JpegScan& scan,
                 const std::uint8_t* data)
      : kernels_(kernels), scan_(scan), stream_(index, scan, data) {}

  [[nodiscard]] const JpegScan& header() const { return scan_; }
  TokenStream& stream() { return stream_; }

  /// Writes the blocks of the next MCUs, which begin with the `first`, and may change one block
  /// more. Returns false unless the symbols are valid, and each segment that ends holds exactly its
  /// blocks.
  bool read(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks);

  /// Does the same on any of several threads, which take turns only at the quick steps. `tokens` is
  /// the thread's own. A thread waits for those that have earlier MCUs, unless `is_stopped`.
  bool read_shared(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks,
                   std::vector<Token>& tokens, const std::atomic<bool>& is_stopped);

 private:
  [[nodiscard]] std::uint32_t coefficients_in(std::uint32_t mcus) const {
    return mcus * scan_.mcu_size * kBlockSize;
  }
  [[nodiscard]] std::uint32_t segment_end(std::uint32_t mcu) const;
  bool use_tokens(std::uint32_t first, std::uint32_t mcus, const auto& use);
  bool predict(std::uint32_t first, std::uint32_t mcus, std::int16_t* blocks);

  const Kernels& kernels_;
  const JpegScan& scan_;
  TokenStream stream_;
  std::span<const Token> tokens_;  ///< These have been taken, and not used yet.
  int predictions_[3]{};
  Turns copying_, predicting_;
};

}  // namespace grayhound::io::jpeg
