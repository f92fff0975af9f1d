#include "io/formats/jpeg/tables.hpp"

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::array<std::uint8_t, kBlockSize> kNaturalIndices = [] {
  std::array<std::uint8_t, kBlockSize> indices{};
  for (int k = 0; k < kBlockSize; ++k) indices[k] = static_cast<std::uint8_t>(natural_index(k));
  return indices;
}();

HuffmanTable table_of(const JHUFF_TBL& given) {
  HuffmanTable table{};
  std::copy_n(given.bits + 1, kLongestCode, table.counts);
  std::copy_n(given.huffval, table.value_count(), table.values);
  table.derive_bounds();
  return table;
}

/// Calls `use` with libjpeg's settings for gray.
void with_settings(const WriteOptions& options, const Quality& kept, const auto& use) {
  const auto encoder = std::make_unique<Compressor>();
  encoder->run([&](j_compress_ptr state) {
    set_gray_defaults(state, options, kept);
    use(*state);
  });
}

}  // namespace

QuantisationTable table_of(const JQUANT_TBL& table) {
  QuantisationTable result{};
  for (int k = 0; k < kBlockSize; ++k) result.steps[k] = table.quantval[kNaturalIndices[k]];
  return result;
}

const HuffmanTable& typical_table(int kind, int number) {
  static const auto tables = [] {
    std::array<std::array<HuffmanTable, 2>, 2> found{};
    with_settings({}, {}, [&](const jpeg_compress_struct& state) {
      for (int i = 0; i < 2; ++i) {
        found[0][i] = table_of(*state.dc_huff_tbl_ptrs[i]);
        found[1][i] = table_of(*state.ac_huff_tbl_ptrs[i]);
      }
    });
    return found;
  }();
  return tables.at(kind).at(number);
}

EncoderTables encoder_tables(const WriteOptions& options, const Quality& kept) {
  EncoderTables tables{{}, typical_table(0, 0), typical_table(1, 0)};
  with_settings(options, kept, [&](const jpeg_compress_struct& state) {
    tables.quantisation = table_of(*state.quant_tbl_ptrs[0]);
  });
  return tables;
}

}  // namespace grayhound::io::jpeg
