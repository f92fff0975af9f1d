#include <limits>

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"

// Describes a file for a hardware decoder, and for the check that must come before that.
namespace grayhound::io::jpeg {
namespace {

constexpr std::array<std::uint8_t, 64> kZigzag = [] {
  std::array<std::uint8_t, 64> order{};
  for (int diagonal = 0, next = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      if (row < 8 && diagonal - row < 8)
        order[next++] = static_cast<std::uint8_t>(7 * row + diagonal);
    }
  }
  return order;
}();

bool has_plain_tables(const jpeg_decompress_struct& header, const jpeg_component_info& component) {
  if (component.dc_tbl_no > 1 || component.ac_tbl_no > 1 ||
      component.quant_tbl_no >= NUM_QUANT_TBLS)
    return false;
  const JQUANT_TBL* const steps = header.quant_tbl_ptrs[component.quant_tbl_no];
  return header.dc_huff_tbl_ptrs[component.dc_tbl_no] != nullptr &&
         header.ac_huff_tbl_ptrs[component.ac_tbl_no] != nullptr && steps != nullptr &&
         std::ranges::all_of(steps->quantval,
                             [](unsigned step) { return step >= 1 && step <= 255; });
}

std::optional<JpegLayout> plain_layout(Decompressor& header) {
  const bool colour = header->jpeg_color_space == JCS_YCbCr;
  if (!header.flawless() || header.has_several_scans() || header->arith_code != FALSE ||
      (!colour && header->jpeg_color_space != JCS_GRAYSCALE) || header->Ss != 0 ||
      header->Se != 63 || header->Ah != 0 || header->Al != 0) {
    return std::nullopt;
  }
  for (int i = 0; i < header->num_components; ++i) {
    const jpeg_component_info& component = header->comp_info[i];
    const int most = i == 0 && colour ? 2 : 1;
    if (header->cur_comp_info[i] != &component || component.h_samp_factor > most ||
        component.v_samp_factor > most || !has_plain_tables(*header.get(), component)) {
      return std::nullopt;
    }
  }
  return JpegLayout{static_cast<int>(header->image_width), static_cast<int>(header->image_height),
                    colour, header->max_h_samp_factor == 2, header->max_v_samp_factor == 2};
}

bool build_table(const JHUFF_TBL& source, bool dc, HuffmanTable& table) {
  table = {};
  int code = 0;
  int symbol = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    table.symbol_offset[length] = symbol - code;
    table.end_code[length] = code + source.bits[length];
    // The code of all ones is reserved.
    if (table.end_code[length] >= 1 << length || symbol + source.bits[length] > 256) return false;
    for (; code < table.end_code[length]; ++code, ++symbol) {
      table.symbols[symbol] = source.huffval[symbol];
      if (dc && table.symbols[symbol] > 15) return false;
      if (length <= 8)
        std::fill_n(&table.short_codes[code << (8 - length)], 256 >> length,
                    length << 8 | table.symbols[symbol]);
    }
  }
  return true;
}

bool build_codes(const jpeg_decompress_struct& header, ScanCodes& codes) {
  for (int i = 0; i < header.num_components; ++i) {
    const jpeg_component_info& component = header.comp_info[i];
    const ScanCodes::Block block{static_cast<std::uint8_t>(i),
                                 static_cast<std::uint8_t>(component.dc_tbl_no),
                                 static_cast<std::uint8_t>(2 + component.ac_tbl_no)};
    if (!build_table(*header.dc_huff_tbl_ptrs[component.dc_tbl_no], true,
                     codes.tables[block.dc_table]) ||
        !build_table(*header.ac_huff_tbl_ptrs[component.ac_tbl_no], false,
                     codes.tables[block.ac_table])) {
      return false;
    }
    for (std::size_t place = 0; place < kZigzag.size(); ++place) {
      codes.quantisers[i][place] = static_cast<std::uint8_t>(
          header.quant_tbl_ptrs[component.quant_tbl_no]->quantval[kZigzag[place]]);
    }
    for (int n = 0; n < component.h_samp_factor * component.v_samp_factor; ++n)
      codes.unit[codes.blocks_in_unit++] = block;
  }
  return true;
}

/// False unless the restart markers count up in order, and the end marker follows the last.
bool cut_into_pieces(Bytes file, std::uint32_t begin, Scan& scan) {
  const std::string_view text = as_text(file);
  const std::uint64_t intervals = divide_up(scan.units, scan.units_per_interval);
  for (std::uint64_t interval = 0; interval < intervals; ++interval, begin += 2) {
    std::size_t found = text.find('\xff', begin);
    while (found < file.size() - 1 && file[found + 1] == 0) found = text.find('\xff', found + 2);
    const std::uint64_t marker = interval + 1 < intervals ? JPEG_RST0 + interval % 8 : JPEG_EOI;
    if (found >= file.size() - 1 || found == begin || file[found + 1] != marker) return false;
    const auto interval_end = static_cast<std::uint32_t>(found);
    for (bool opens = true; begin < interval_end; opens = false) {
      std::uint32_t end = std::min(begin + Scan::kPieceBytes, interval_end);
      // A stuffed zero stays with its 0xff.
      if (file[end - 1] == 0xff) --end;
      scan.pieces.push_back({std::exchange(begin, end), end, interval_end, opens});
    }
  }
  return true;
}

}  // namespace

std::optional<PlainJpeg> read_plain(Bytes file) try {
  Decompressor header(file);
  const auto layout = plain_layout(header);
  if (!layout || file.size() > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  auto scan = std::make_unique<Scan>();
  scan->units = divide_up<std::uint64_t>(layout->width, layout->half_width ? 16 : 8) *
                divide_up<std::uint64_t>(layout->height, layout->half_height ? 16 : 8);
  scan->units_per_interval = header->restart_interval != 0 ? header->restart_interval : scan->units;
  const auto start = static_cast<std::uint32_t>(header->src->next_input_byte - file.data());
  if (!build_codes(*header.get(), scan->codes) || !cut_into_pieces(file, start, *scan))
    return std::nullopt;
  ImageInfo info = header.info();
  const bool followed = has_at(file, scan->pieces.back().end + 2, kStart);
  if (info.pages > 1 || (followed && !header.announces_pictures())) return std::nullopt;
  return PlainJpeg{std::move(info), *layout, std::move(scan)};
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace grayhound::io::jpeg
