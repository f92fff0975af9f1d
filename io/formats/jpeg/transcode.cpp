#include "io/formats/jpeg/transcode.hpp"

#include <utility>

#include "io/formats/jpeg/index.hpp"
#include "io/formats/jpeg/own/bit_buffer.hpp"
#include "io/formats/jpeg/tables.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr int kLargestDifference = 2047;

struct CodedBlock {
  int dc;
  std::uint32_t ac_begin, ac_end;  ///< Bit positions in the data.
};

class BlockReader {
 public:
  BlockReader(const HuffmanTable& dc, const HuffmanTable& ac) {
    dc_.use(dc, Coding::dc, 0);
    dc_.fill(0, 1);
    ac_.use(ac, Coding::ac_sequential, 0);
    ac_.fill(0, 1);
  }

  void restart() { prediction_ = 0; }

  std::optional<CodedBlock> read(const std::uint8_t* data, std::uint32_t position) {
    const auto window = static_cast<std::uint32_t>(bits_at(data, position) >> 32U);
    const Symbol difference = dc_.decode(window);
    prediction_ += difference.value(window);
    if (difference.advance() != 1 || std::abs(prediction_) > kLargestDifference)
      return std::nullopt;
    const std::uint32_t begin = position += difference.length();
    int k = 1;
    int advance = 0;
    while (k < kBlockSize) {
      // One load holds two symbols.
      std::uint64_t bits = bits_at(data, position);
      for (int i = 0; i < 2 && k < kBlockSize; ++i) {
        const Symbol symbol = ac_.decode(static_cast<std::uint32_t>(bits >> 32U));
        bits <<= symbol.length();
        position += symbol.length();
        k += advance = symbol.advance();
      }
    }
    if (k > kBlockSize && advance != Symbol::kEndOfBand) return std::nullopt;
    return CodedBlock{prediction_, begin, position};
  }

 private:
  HuffmanDecoder dc_{}, ac_{};
  int prediction_ = 0;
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
  std::vector<BlockReader> readers;
  readers.reserve(scan.slot_count);
  for (const JpegScan::Slot& slot : std::span(scan.slots, scan.slot_count))
    readers.emplace_back(index.tables[slot.dc_table], index.tables[slot.ac_table]);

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

  std::uint32_t column = 0;
  for (std::uint32_t segment = 0, mcu = 0; mcu < scan.mcu_count; ++segment) {
    std::uint32_t position = index.segments[scan.first_segment + segment];
    const std::uint32_t end = index.segments[scan.first_segment + segment + 1];
    for (BlockReader& reader : readers) reader.restart();
    for (const auto last = std::min(mcu + scan.restart_interval, scan.mcu_count); mcu < last;
         ++mcu) {
      for (const McuBlock& place : std::span(scan.mcu, scan.mcu_size)) {
        const auto block = readers[place.slot].read(data, position);
        if (!block || block->ac_end > end) return false;
        position = block->ac_end;
        if (scan.slots[place.slot].component == 0) blocks[place.at(0, column)] = *block;
      }
      if (++column < scan.mcus_wide) continue;
      column = 0;
      if (!write_rows()) return false;
    }
    if (end - position >= 8) return false;
  }
  return true;
}

}  // namespace

std::optional<LumaScan> transcode_luma(Bytes file) {
  ByteVector data(file.size() + kDataPadding);
  const auto jpeg = read_index(file, data.data());
  if (!jpeg || jpeg->index.frame.progressive) return std::nullopt;
  const JpegIndex& index = jpeg->index;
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
