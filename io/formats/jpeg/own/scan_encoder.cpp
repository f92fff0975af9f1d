#include "io/formats/jpeg/own/scan_encoder.hpp"

#include <algorithm>

#include "io/formats/jpeg/own/sharing.hpp"

namespace grayhound::io::jpeg {
namespace {

// A code and its additional bits take up to 27 bits for each coefficient.
constexpr std::size_t kMostBlockBytes = std::size_t{4} * kBlockSize;
// Less than this is not worth a call to the system.
constexpr std::size_t kLeastWrittenBytes = std::size_t{48} << 10U;

}  // namespace

ScanEncoder::ScanEncoder(const Kernels& kernels, const EncoderTables& tables, std::size_t width,
                         std::size_t height, Output& output)
    : kernels_(kernels),
      quantiser_(tables.quantisation),
      codes_(std::make_unique<SymbolCodes>(tables)),
      columns_(divide_up<std::size_t>(width, kBlockSide)),
      output_(output) {
  const unsigned threads = threads_for(width * height);
  const std::size_t block_rows =
      threads == 1 ? 1 : divide_up(kSharedBandPixels, columns_ * kBlockSize);
  part_rows_ = divide_up<std::size_t>(block_rows, threads);
  parts_.resize(divide_up(block_rows, part_rows_));
}

void ScanEncoder::encode_rows(const std::uint8_t* samples, std::size_t pitch,
                              std::size_t block_rows, int& prediction, BitBuffer& bits) const {
  alignas(64) std::int16_t blocks[kMostEncodedBlocks * kBlockSize];
  for (std::size_t y = 0; y < block_rows; ++y, samples += kBlockSide * pitch) {
    for (std::size_t x = 0; x < columns_; x += kMostEncodedBlocks) {
      const std::size_t count = std::min(kMostEncodedBlocks, columns_ - x);
      kernels_.forward_dct(samples + x * kBlockSide, pitch, count, quantiser_, blocks);
      kernels_.encode(blocks, count, *codes_, prediction, bits.reserve(count * kMostBlockBytes));
    }
  }
}

void ScanEncoder::encode(const std::uint8_t* samples, std::size_t pitch, std::size_t rows) {
  const std::size_t block_rows = rows / kBlockSide;
  const std::size_t count = divide_up(block_rows, part_rows_);
  const int first_prediction = prediction_;
  threads_.for_each(count, [&](std::size_t part, unsigned /*slot*/) {
    const std::uint8_t* const first = samples + part * part_rows_ * kBlockSide * pitch;
    int prediction = first_prediction;
    if (part > 0) {
      alignas(64) std::int16_t before[2 * kBlockSize];
      kernels_.forward_dct(first - kBlockSide * pitch + (columns_ - 1) * kBlockSide, pitch, 1,
                           quantiser_, before);
      prediction = before[0];
    }
    encode_rows(first, pitch, std::min(part_rows_, block_rows - part * part_rows_), prediction,
                parts_[part]);
    if (part + 1 == count) prediction_ = prediction;
  });
  for (std::size_t part = 1; part < count; ++part) {
    parts_[part].move_to(parts_[0]);
    write_at_least(kLeastWrittenBytes);
  }
  write_at_least(kLeastWrittenBytes);
}

void ScanEncoder::finish() {
  parts_[0].pad();
  write_at_least(0);
}

void ScanEncoder::write_at_least(std::size_t bytes) {
  if (parts_[0].size() < bytes) return;
  parts_[0].move_stuffed(stuffed_);
  output_.write(stuffed_);
}

}  // namespace grayhound::io::jpeg
