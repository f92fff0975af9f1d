#include <cstdlib>
#include <cstring>

#include "core/buffer.hpp"
#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"

// Walks a scan's Huffman codes, several to a table look-up, and decodes only the largest values.
namespace grayhound::io::jpeg {
namespace {

constexpr unsigned kLookBits = 12;
// More than the longest block and one load.
constexpr std::size_t kPaddingBytes = 512;

// No block of 8-bit samples has a larger coefficient, but for the rounding of its quantiser.
// Damage can make one, and decoders then overflow, each in its own way.
constexpr int kLargestCoefficient = 1024;

constexpr std::array<std::uint8_t, 64> kZigzag = [] {
  std::array<std::uint8_t, 64> order{};
  for (int diagonal = 0, next = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      if (row < 8 && diagonal - row < 8) order[next++] = static_cast<std::uint8_t>(7 * row + diagonal);
    }
  }
  return order;
}();

/// One Huffman code. Its symbol holds a run of zeros and the number of value bits that follow.
struct Code {
  std::uint8_t length = 0;  ///< 0 for no code.
  std::uint8_t symbol = 0;

  [[nodiscard]] unsigned value_bits() const { return symbol % 16U; }
  [[nodiscard]] unsigned bits() const { return length + value_bits(); }
  [[nodiscard]] unsigned coefficients() const { return symbol == 0 ? 0 : symbol / 16U + 1; }
  [[nodiscard]] bool is_ac() const { return length != 0 && (value_bits() != 0 || symbol == 0 || symbol == 0xf0); }

  /// `window` holds the next bits from its top down, beginning with this code.
  [[nodiscard]] int value(std::uint64_t window) const {
    const auto raw = static_cast<int>(window << length >> 1U >> (63 - value_bits()));
    const int span = 1 << value_bits();
    return 2 * raw < span ? raw + 1 - span : raw;
  }
};

/// The effect of several AC codes in a row, all with values too small to need a look.
struct alignas(4) Run {
  std::uint8_t bits = 0;
  std::uint8_t coefficients = 64;
  bool ends_block = false;
};

class CodeTable {
 public:
  /// Rebuilds only for other codes than the last: most files use the standard ones.
  bool prepare(const JHUFF_TBL& table, unsigned safe_value_bits) {
    if (valid_ && safe_value_bits == safe_value_bits_ && std::ranges::equal(table.bits, source_.bits) &&
        std::ranges::equal(table.huffval, source_.huffval)) {
      return true;
    }
    source_ = table;
    safe_value_bits_ = safe_value_bits;
    valid_ = build_codes();
    if (valid_ && safe_value_bits > 0) build_runs();
    return valid_;
  }

  [[nodiscard]] const Run& run(std::uint64_t window) const { return runs_[window >> (64 - kLookBits)]; }

  [[nodiscard]] Code code(std::uint64_t window) const {
    if (const Code found = codes_[window >> (64 - kLookBits)]; found.length != 0) return found;
    for (std::uint8_t length = kLookBits + 1; length <= 16; ++length) {
      const auto rank = static_cast<std::uint32_t>(window >> (64 - length)) - first_code_[length];
      if (rank < source_.bits[length]) return {length, source_.huffval[first_symbol_[length] + rank]};
    }
    return {};
  }

 private:
  bool build_codes() {
    codes_.fill({});
    std::uint32_t code = 0;
    std::uint32_t symbol = 0;
    for (std::uint8_t length = 1; length <= 16; ++length, code *= 2) {
      first_code_[length] = code;
      first_symbol_[length] = symbol;
      // The code of all ones is reserved.
      if (code + source_.bits[length] >= 1U << length || symbol + source_.bits[length] > 256) return false;
      for (unsigned i = 0; i < source_.bits[length]; ++i, ++code, ++symbol) {
        // libjpeg refuses a DC table with such a symbol, used or not.
        if (safe_value_bits_ == 0 && source_.huffval[symbol] > 15) return false;
        if (length > kLookBits) continue;
        std::fill_n(&codes_[code << (kLookBits - length)], 1U << (kLookBits - length), Code{length, source_.huffval[symbol]});
      }
    }
    return true;
  }

  void build_runs() {
    for (unsigned index = 0; index < runs_.size(); ++index) {
      Run run{0, 0, false};
      while (run.bits < kLookBits && !run.ends_block) {
        const Code next = codes_[(index << run.bits) % codes_.size()];
        if (!next.is_ac() || run.bits + next.length > int{kLookBits} || next.value_bits() > safe_value_bits_) break;
        run = {static_cast<std::uint8_t>(run.bits + next.bits()), static_cast<std::uint8_t>(run.coefficients + next.coefficients()), next.symbol == 0};
      }
      runs_[index] = run.bits != 0 ? run : Run{};
    }
  }

  JHUFF_TBL source_{};
  unsigned safe_value_bits_ = 0;  ///< 0 for a DC table.
  bool valid_ = false;
  std::array<std::uint32_t, 17> first_code_{};
  std::array<std::uint32_t, 17> first_symbol_{};
  std::array<Code, 1U << kLookBits> codes_;
  std::array<Run, 1U << kLookBits> runs_;
};

class BitReader {
 public:
  explicit BitReader(const std::uint8_t* data) : start_(data), next_(data) {}

  /// Leaves at least 56 bits in the window, without a branch.
  void refill() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    window_ |= __builtin_bswap64(word) >> held_;
    next_ += (63 - held_) / 8;
    held_ |= 56U;
  }

  void skip(unsigned bits) {
    window_ <<= bits;
    held_ -= bits;
  }

  [[nodiscard]] std::uint64_t window() const { return window_; }
  [[nodiscard]] std::size_t bytes_begun() const {
    return static_cast<std::size_t>(next_ - start_) - held_ / 8;
  }

 private:
  const std::uint8_t* start_;
  const std::uint8_t* next_;
  std::uint64_t window_ = 0;
  unsigned held_ = 0;
};

struct Block {
  const CodeTable* dc;
  const CodeTable* ac;
  const UINT16* quantisers;
  int component;

  [[nodiscard]] bool can_hold(unsigned place, int value) const {
    return (std::abs(value) - 1) * quantisers[kZigzag[place]] <= kLargestCoefficient;
  }
};

[[gnu::always_inline]] inline bool skip_block(BitReader& bits, const Block& block, int& dc) {
  bits.refill();
  const Code first = block.dc->code(bits.window());
  dc += first.value(bits.window());
  if (first.length == 0 || first.symbol > 11 || !block.can_hold(0, dc)) return false;
  bits.skip(first.bits());
  for (unsigned done = 1;;) {
    // A step takes at most 31 bits, so this look-up need not wait for the refill.
    const Run& run = block.ac->run(bits.window());
    bits.refill();
    if (done + run.coefficients < 64) [[likely]] {
      bits.skip(run.bits);
      done += run.coefficients;
      if (run.ends_block) return true;
      continue;
    }
    // A full block has no end code, so the run's later codes may be the next block's.
    const Code code = block.ac->code(bits.window());
    done += code.coefficients();
    if (!code.is_ac() || done > 64 || !block.can_hold(done - 1, code.value(bits.window()))) return false;
    bits.skip(code.bits());
    if (code.symbol == 0 || done == 64) return true;
  }
}

/// Copies the data up to the next marker without its stuffed zeros, and takes it off `scan`.
std::size_t unstuff(Bytes& scan, std::uint8_t* to) {
  for (std::size_t size = 0;;) {
    const std::size_t plain = std::min(as_text(scan).find('\xff'), scan.size());
    std::memcpy(to + size, scan.data(), plain);
    size += plain;
    scan = scan.subspan(plain);
    if (scan.size() < 2 || scan[1] != 0) return size;
    to[size++] = 0xff;
    scan = scan.subspan(2);
  }
}

[[gnu::always_inline]] inline bool walk(Bytes data, std::uint64_t units, std::span<const Block> unit) {
  BitReader bits(data.data());
  std::array<int, 3> dc{};
  for (std::uint64_t i = 0; i < units; ++i) {
    for (const Block& block : unit) {
      if (!skip_block(bits, block, dc[block.component]) || bits.bytes_begun() > data.size()) return false;
    }
  }
  return bits.bytes_begun() == data.size();
}

bool holds_exactly(Bytes data, std::uint64_t units, std::span<const Block> unit) {
#ifdef __x86_64__
  // The walk is one long chain of variable shifts, which BMI2 does in a third of the steps.
  if (__builtin_cpu_supports("bmi2")) return [&]() __attribute__((target("bmi2"))) { return walk(data, units, unit); }();
#endif
  return walk(data, units, unit);
}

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

}  // namespace

std::optional<PlainJpeg> read_plain_header(Bytes file) try {
  Decompressor header(file);
  const auto layout = plain_layout(header);
  if (!layout) return std::nullopt;
  return PlainJpeg{header.info(), *layout};
} catch (const FileError&) {
  return std::nullopt;
}

bool is_intact(Bytes file) {
  Decompressor header(file);
  if (!plain_layout(header)) return false;
  thread_local const auto tables = std::make_unique<std::array<CodeTable, 4>>();
  const std::span components(header->comp_info, header->num_components);
  unsigned coarsest = 1;
  for (const jpeg_component_info& component : components) {
    coarsest = std::max<unsigned>(coarsest, std::ranges::max(header->quant_tbl_ptrs[component.quant_tbl_no]->quantval));
  }
  const unsigned safe_value_bits = std::bit_width(kLargestCoefficient / coarsest) - 1;
  std::vector<Block> unit;
  for (const jpeg_component_info& component : components) {
    CodeTable& dc = (*tables)[component.dc_tbl_no];
    CodeTable& ac = (*tables)[2 + component.ac_tbl_no];
    if (!dc.prepare(*header->dc_huff_tbl_ptrs[component.dc_tbl_no], 0) ||
        !ac.prepare(*header->ac_huff_tbl_ptrs[component.ac_tbl_no], safe_value_bits)) {
      return false;
    }
    unit.insert(unit.end(), static_cast<std::size_t>(component.h_samp_factor) * component.v_samp_factor,
                {&dc, &ac, header->quant_tbl_ptrs[component.quant_tbl_no]->quantval, component.component_index});
  }
  std::uint64_t units =
      divide_up<std::uint64_t>(header->image_width, header->max_h_samp_factor * 8UL) *
      divide_up<std::uint64_t>(header->image_height, header->max_v_samp_factor * 8UL);
  const std::uint64_t interval = header->restart_interval != 0 ? header->restart_interval : units;

  Bytes scan(header->src->next_input_byte, header->src->bytes_in_buffer);
  thread_local Buffer memory;
  auto* const data = memory.reserve<std::uint8_t>(std::bit_ceil(scan.size() + kPaddingBytes));
  for (unsigned restart = 0; units > 0; ++restart) {
    const std::size_t size = unstuff(scan, data);
    std::memset(data + size, 0, kPaddingBytes);
    const std::uint64_t here = std::min(units, interval);
    units -= here;
    const unsigned marker = units > 0 ? JPEG_RST0 + restart % 8 : JPEG_EOI;
    if (scan.size() < 2 || scan[1] != marker || !holds_exactly({data, size}, here, unit))
      return false;
    scan = scan.subspan(2);
  }
  return true;
}

}  // namespace grayhound::io::jpeg
