#include "io/formats/jpeg/transcode.hpp"

#include <bit>
#include <utility>

#include "io/formats/jpeg/index.hpp"
#include "io/formats/jpeg/own/bit_buffer.hpp"
#include "io/formats/jpeg/own/token_stream.hpp"
#include "io/formats/jpeg/tables.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr int kLargestDifference = 2047;

struct CodedBlock {
  int dc;
  std::uint32_t ac_begin, ac_end;  ///< Bit positions in the data.
};

/// Finds the blocks of one entropy-coded segment by its tokens.
class BlockReader {
 public:
  BlockReader(TokenStream& stream, std::uint32_t position) : stream_(stream), position_(position) {}

  /// Gives nothing unless the block is whole and valid. `slot` says whose DC it predicts from.
  std::optional<CodedBlock> read(int slot) {
    if (!has_token()) return std::nullopt;
    // The DC difference is the first lane of the block's first token.
    const Token first = tokens_.front();
    const Pattern& pattern = first.pattern_in(patterns_);
    const unsigned raised = static_cast<std::uint16_t>(unsigned{first.bits} * pattern.raise[0]);
    const int range = pattern.range[0];
    const int dc = predictions_[slot] +=
        static_cast<int>(raised * range >> 16U) - (raised < 0x8000 ? range - 1 : 0);
    const std::uint32_t begin = position_ + (first.bits & pattern.uncounted) +
                                std::countr_zero(unsigned{pattern.raise[0]} * range);
    std::uint32_t done = 0;
    for (; done < kBlockSize && has_token(); tokens_ = tokens_.subspan(1)) {
      const Pattern& next = tokens_.front().pattern_in(patterns_);
      position_ += next.length + (tokens_.front().bits & next.uncounted);
      done = next.after(done);
    }
    if (done != kBlockSize || std::abs(dc) > kLargestDifference) return std::nullopt;
    return CodedBlock{dc, begin, position_};
  }

  /// Returns false if more than padding follows the last block.
  bool finish() { return stream_.end_segment(tokens_.size()); }

 private:
  bool has_token() { return !tokens_.empty() || !(tokens_ = stream_.take()).empty(); }

  TokenStream& stream_;
  const Pattern* patterns_ = stream_.patterns();
  std::span<const Token> tokens_;
  std::uint32_t position_;
  int predictions_[3]{};
};

class BlockWriter {
 public:
  BlockWriter(const HuffmanTable& dc, std::size_t expected_bytes) : dc_codes_(codes_of(dc)) {
    bits_.reserve(expected_bytes + kDataPadding);
  }

  /// Returns false if the block's DC difference has no code.
  bool write(const CodedBlock& block, const std::uint8_t* data) {
    const int difference = block.dc - std::exchange(prediction_, block.dc);
    if (std::abs(difference) > kLargestDifference) return false;
    BitWriter& writer = bits_.reserve(kDataPadding);
    const BitString code = encode_symbol(dc_codes_, 0, difference);
    writer.put(code.bits, code.length);
    writer.copy(data, block.ac_begin, block.ac_end);
    return true;
  }

  ByteVector finish() {
    bits_.pad();
    ByteVector stuffed;
    bits_.move_stuffed(stuffed);
    return stuffed;
  }

 private:
  HuffmanCodes dc_codes_;
  int prediction_ = 0;
  BitBuffer bits_;
};

/// Reads a scan, and writes any luma in it row by row. Returns false unless all its codes are
/// valid, and each segment holds exactly its blocks.
bool transcode_scan(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
                    BlockWriter& writer) {
  // A row of MCUs may hold several rows of blocks, and blocks beyond the picture's edges.
  const JpegComponent& luma = index.frame.components[0];
  const std::uint32_t rows_in_mcu = scan.slot_count == 1 ? 1 : luma.v;
  const std::uint32_t columns = divide_up(luma.width, 8U);
  std::uint32_t rows_left = scan.slots[0].component == 0 ? divide_up(luma.height, 8U) : 0;
  std::vector<CodedBlock> blocks(std::size_t{luma.blocks_wide} * rows_in_mcu);
  const auto write_rows = [&] {
    for (std::size_t row = 0; row < rows_in_mcu && rows_left > 0; ++row, --rows_left) {
      for (const CodedBlock& block : std::span(blocks).subspan(row * luma.blocks_wide, columns))
        if (!writer.write(block, data)) return false;
    }
    return true;
  };

  TokenStream stream(index, scan, data);
  std::uint32_t column = 0;
  for (std::uint32_t segment = 0, mcu = 0; mcu < scan.mcu_count; ++segment) {
    BlockReader reader(stream, index.segments[scan.first_segment + segment]);
    for (const auto last = std::min(mcu + scan.restart_interval, scan.mcu_count); mcu < last;
         ++mcu) {
      for (const McuBlock& place : std::span(scan.mcu, scan.mcu_size)) {
        const auto block = reader.read(place.slot);
        if (!block) return false;
        if (scan.slots[place.slot].component == 0) blocks[place.at(0, column)] = *block;
      }
      if (++column < scan.mcus_wide) continue;
      column = 0;
      if (!write_rows()) return false;
    }
    if (!reader.finish()) return false;
  }
  return true;
}

}  // namespace

std::optional<LumaScan> transcode_luma(Bytes file) {
  ByteVector data(file.size() + kDataPadding);
  const auto jpeg = read_index(file, data.data());
  if (!jpeg) return std::nullopt;
  const auto& index = std::get<JpegIndex>(jpeg->index);
  if (index.frame.progressive) return std::nullopt;
  // The file's own DC table may lack codes for the new differences.
  EncoderTables tables{index.frame.components[0].quantisation, typical_table(0, 0), {}};
  BlockWriter writer(tables.dc, file.size());
  for (const JpegScan& scan : index.scans) {
    if (!transcode_scan(index, scan, data.data(), writer)) return std::nullopt;
    if (scan.slots[0].component == 0) tables.ac = index.tables[scan.slots[0].ac_table];
  }
  data = ByteVector();
  return LumaScan{tables, writer.finish(), jpeg->info};
}

}  // namespace grayhound::io::jpeg
