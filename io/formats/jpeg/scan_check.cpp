#include <cstring>

#include "core/buffer.hpp"
#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"

// Walks a scan's Huffman codes without decoding any value, several codes to a table look-up.
namespace grayhound::io::jpeg {
namespace {

constexpr unsigned kLookBits = 12;
// More than the longest block and one load.
constexpr std::size_t kPaddingBytes = 512;

/// The effect of one or more codes and the value bits after each.
struct Step {
  static constexpr std::uint8_t kNone = 64;
  std::uint8_t bits = 0;
  std::uint8_t coefficients = kNone;
  std::uint16_t ends_block = 0;
};

class StepTable {
 public:
  /// Rebuilds only for other codes than the last: most files use the standard ones.
  bool prepare(const JHUFF_TBL& table, bool dc) {
    if (valid_ && std::ranges::equal(table.bits, source_.bits) &&
        std::ranges::equal(table.huffval, source_.huffval)) {
      return true;
    }
    source_ = table;
    dc_ = dc;
    valid_ = build_single_steps();
    if (valid_ && !dc) build_runs();
    return valid_;
  }

  /// `window` holds the next bits from its top down.
  [[nodiscard]] Step run(std::uint64_t window) const { return runs_[window >> (64 - kLookBits)]; }

  [[nodiscard]] Step single(std::uint64_t window) const {
    if (const Step step = singles_[window >> (64 - kLookBits)]; step.bits != 0) return step;
    for (unsigned length = kLookBits + 1; length <= 16; ++length) {
      const auto rank = static_cast<std::uint32_t>(window >> (64 - length)) - first_code_[length];
      if (rank < source_.bits[length])
        return step_of(source_.huffval[first_symbol_[length] + rank], length);
    }
    return {};
  }

 private:
  [[nodiscard]] Step step_of(unsigned symbol, unsigned length) const {
    const auto bits = static_cast<std::uint8_t>(length + symbol % 16);
    if (dc_) return symbol <= 11 ? Step{bits, 1, 0} : Step{};
    if (symbol == 0) return {bits, 0, 1};
    const bool valid = symbol == 0xf0 || (symbol % 16 >= 1 && symbol % 16 <= 10);
    return valid ? Step{bits, static_cast<std::uint8_t>(symbol / 16 + 1), 0} : Step{};
  }

  bool build_single_steps() {
    singles_.fill({});
    std::uint32_t code = 0;
    std::uint32_t symbol = 0;
    for (unsigned length = 1; length <= 16; ++length, code *= 2) {
      first_code_[length] = code;
      first_symbol_[length] = symbol;
      // The code of all ones is reserved.
      if (code + source_.bits[length] >= 1U << length || symbol + source_.bits[length] > 256)
        return false;
      for (unsigned i = 0; i < source_.bits[length]; ++i, ++code, ++symbol) {
        if (length > kLookBits) continue;
        std::fill_n(&singles_[code << (kLookBits - length)], 1U << (kLookBits - length),
                    step_of(source_.huffval[symbol], length));
        std::fill_n(&lengths_[code << (kLookBits - length)], 1U << (kLookBits - length), length);
      }
    }
    return true;
  }

  void build_runs() {
    for (unsigned index = 0; index < runs_.size(); ++index) {
      Step run = singles_[index];
      while (run.bits != 0 && run.bits < kLookBits && run.ends_block == 0) {
        const unsigned rest = (index << run.bits) % runs_.size();
        const Step next = singles_[rest];
        if (next.bits == 0 || run.bits + lengths_[rest] > kLookBits) break;
        run = {static_cast<std::uint8_t>(run.bits + next.bits),
               static_cast<std::uint8_t>(run.coefficients + next.coefficients), next.ends_block};
      }
      runs_[index] = run;
    }
  }

  JHUFF_TBL source_{};
  bool dc_ = false;
  bool valid_ = false;
  std::array<std::uint32_t, 17> first_code_{};
  std::array<std::uint32_t, 17> first_symbol_{};
  std::array<std::uint8_t, 1U << kLookBits> lengths_{};
  std::array<Step, 1U << kLookBits> singles_;
  std::array<Step, 1U << kLookBits> runs_;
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

struct BlockCodes {
  const StepTable* dc;
  const StepTable* ac;
};

bool skip_block(BitReader& bits, BlockCodes codes) {
  bits.refill();
  Step step = codes.dc->single(bits.window());
  if (step.bits == 0) return false;
  bits.skip(step.bits);
  for (unsigned done = 1;;) {
    // A step takes at most 27 bits, so this look-up need not wait for the refill.
    step = codes.ac->run(bits.window());
    bits.refill();
    if (done + step.coefficients >= 64) [[unlikely]] {
      // A full block has no end code, so the run's later codes may be the next block's.
      step = codes.ac->single(bits.window());
      if (done + step.coefficients > 64) return false;
      if (done + step.coefficients == 64) step.ends_block = 1;
    }
    bits.skip(step.bits);
    done += step.coefficients;
    if (step.ends_block != 0) return true;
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

bool holds_exactly(const std::uint8_t* data, std::size_t size, std::uint64_t units,
                   std::span<const BlockCodes> unit) {
  BitReader bits(data);
  for (std::uint64_t i = 0; i < units; ++i) {
    for (const BlockCodes codes : unit) {
      if (!skip_block(bits, codes) || bits.bytes_begun() > size) return false;
    }
  }
  return bits.bytes_begun() == size;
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
  thread_local const auto tables = std::make_unique<std::array<StepTable, 4>>();
  std::vector<BlockCodes> unit;
  for (const jpeg_component_info& component :
       std::span(header->comp_info, header->num_components)) {
    StepTable& dc = (*tables)[component.dc_tbl_no];
    StepTable& ac = (*tables)[2 + component.ac_tbl_no];
    if (!dc.prepare(*header->dc_huff_tbl_ptrs[component.dc_tbl_no], true) ||
        !ac.prepare(*header->ac_huff_tbl_ptrs[component.ac_tbl_no], false)) {
      return false;
    }
    unit.insert(unit.end(),
                static_cast<std::size_t>(component.h_samp_factor) * component.v_samp_factor,
                {&dc, &ac});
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
    if (scan.size() < 2 || scan[1] != marker || !holds_exactly(data, size, here, unit))
      return false;
    scan = scan.subspan(2);
  }
  return true;
}

}  // namespace grayhound::io::jpeg
