#pragma once

#include <memory>
#include <vector>

#include "io/codec_threads.hpp"
#include "io/file/output.hpp"
#include "io/formats/jpeg/kernels/kernels.hpp"
#include "io/formats/jpeg/own/bit_buffer.hpp"

namespace grayhound::io::jpeg {

/// Makes the entropy-coded data of a gray baseline scan, with the bytes that libjpeg gives.
class ScanEncoder {
 public:
  /// The Huffman tables must have a code for every symbol.
  ScanEncoder(const Kernels& kernels, const EncoderTables& tables, std::size_t width,
              std::size_t height, Output& output);

  /// The rows that encode() should get at a time. It is a multiple of 8.
  [[nodiscard]] std::size_t band_rows() const { return parts_.size() * part_rows_ * kBlockSide; }
  /// Takes whole blocks, in no more rows than a band has. 8 more bytes must follow each row.
  void encode(const std::uint8_t* samples, std::size_t pitch, std::size_t rows);
  void finish();

 private:
  void encode_rows(const std::uint8_t* samples, std::size_t pitch, std::size_t block_rows,
                   int& prediction, BitBuffer& bits) const;
  void write_at_least(std::size_t bytes);

  const Kernels& kernels_;
  Quantiser quantiser_;
  std::unique_ptr<const SymbolCodes> codes_;
  std::size_t columns_;
  CodecThreads::Loan threads_;
  /// Each thread codes this many rows of a band's blocks into one of the parts. The first part
  /// then collects the others.
  std::size_t part_rows_ = 1;
  std::vector<BitBuffer> parts_;
  int prediction_ = 0;
  ByteVector stuffed_;
  Output& output_;
};

}  // namespace grayhound::io::jpeg
