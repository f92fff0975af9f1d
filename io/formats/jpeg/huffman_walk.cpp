#include "io/formats/jpeg/huffman_walk.hpp"

#include <array>
#include <numeric>

#include "core/portable.hpp"

namespace grayhound::io::jpeg {
namespace {

[[noreturn]] void throw_invalid() { throw FileError("invalid entropy-coded data"); }

struct Table {
  Bytes counts;  ///< Of the codes of 1 to 16 bits.
  Bytes symbols;
};

struct DataUnit {
  Table dc;
  Table ac;
};

struct ScanPlan {
  bool lossless = false;
  std::vector<DataUnit> mcu;
  std::uint64_t mcus = 0;
  std::uint64_t restart_interval = 0;
  std::uint64_t start = 0;
};

using Tables = std::array<Table, 256>;

void read_tables(Bytes data, Tables& tables) {
  while (!data.empty()) {
    const Bytes counts = slice(data, 1, 16);
    const std::size_t size = std::accumulate(counts.begin(), counts.end(), std::size_t{0});
    tables[data[0]] = {counts, slice(data, 17, size)};
    data = data.subspan(17 + size);
  }
}

std::optional<ScanPlan> plan_scan(const FileView& file) try {
  const Header header = read_header(file);
  ScanPlan plan;
  Tables tables{};
  Bytes frame;
  for (const auto& [marker, data, whole, offset] : header.segments) {
    if (marker == kDht) read_tables(data, tables);
    if (marker == kDri) plan.restart_interval = number_at(data, 0, 2, Endian::big);
    if (marker == kSof0 || marker == kSof1 || marker == kSof3) frame = data;
    if (marker == kSof3) plan.lossless = true;
  }
  const Bytes scan = header.segments.back().data;
  const std::size_t components = slice(frame, 5, 1)[0];
  if (components == 0 || slice(scan, 0, 1)[0] != components) return std::nullopt;
  std::uint64_t widest = 1, tallest = 1;
  for (std::size_t i = 0; i < components; ++i) {
    // The sampling factors of a lone component mean nothing.
    const unsigned sampling = components > 1 ? slice(frame, 7 + 3 * i, 1)[0] : 0x11;
    const unsigned selectors = slice(scan, 2 + 2 * i, 1)[0];
    const DataUnit unit{tables[selectors / 16], tables[16 + selectors % 16]};
    if (unit.dc.counts.empty() || (!plan.lossless && unit.ac.counts.empty())) return std::nullopt;
    plan.mcu.insert(plan.mcu.end(), std::size_t{sampling / 16} * (sampling % 16), unit);
    widest = std::max<std::uint64_t>(widest, sampling / 16);
    tallest = std::max<std::uint64_t>(tallest, sampling % 16);
  }
  if (plan.mcu.empty()) return std::nullopt;
  const std::uint64_t side = plan.lossless ? 1 : 8;
  plan.mcus = divide_up<std::uint64_t>(number_at(frame, 3, 2, Endian::big), side * widest) *
              divide_up<std::uint64_t>(number_at(frame, 1, 2, Endian::big), side * tallest);
  plan.start = header.segments.back().offset + header.segments.back().whole.size();
  return plan;
} catch (const FileError&) {
  return std::nullopt;
}

class BitReader {
 public:
  BitReader(const FileView& file, std::uint64_t start) : file_(file), next_(start) {}

  [[nodiscard]] std::uint64_t position() const { return next_; }

  void skip(unsigned bits) {
    for (; bits > 0; --bits) take_bit();
  }

  unsigned take_symbol(const Table& table) {
    std::size_t first = 0, code = 0;
    for (const std::size_t count : table.counts) {
      code = 2 * code + take_bit();
      if (code < count) return table.symbols[first + code];
      code -= count;
      first += count;
    }
    throw_invalid();
  }

  /// Returns whether the rest of the byte was all ones.
  bool take_padding() {
    bool ones = true;
    while (bits_left_ > 0) ones = take_bit() == 1 && ones;
    return ones;
  }

  void take_restart_marker(std::uint64_t number) {
    take_padding();
    // Zeros or 0xff may pad the interval.
    while (file_[next_] == 0 || file_[next_] == 0xff) ++next_;
    if (file_[next_ - 1] != 0xff || file_[next_] != kRst0 + number % 8) throw_invalid();
    ++next_;
  }

 private:
  unsigned take_bit() {
    if (bits_left_ == 0) {
      byte_ = file_[next_++];
      if (byte_ == 0xff && file_[next_++] != 0) throw_invalid();
      bits_left_ = 8;
    }
    return byte_ >> --bits_left_ & 1U;
  }

  FileWindow file_;
  std::uint64_t next_;
  unsigned byte_ = 0;
  unsigned bits_left_ = 0;
};

void walk_unit(BitReader& bits, const DataUnit& unit, bool lossless) {
  constexpr unsigned kEndOfBlock = 0, kSixteenZeros = 0xf0;
  const unsigned size = bits.take_symbol(unit.dc);
  if (size > 16) throw_invalid();
  // The one difference of 16 bits needs none to tell it apart.
  bits.skip(size % 16);
  for (unsigned next = 1; next < 64 && !lossless;) {
    const unsigned symbol = bits.take_symbol(unit.ac);
    if (symbol == kEndOfBlock) break;
    next += symbol / 16 + 1;
    if (next > 64 || (symbol % 16 == 0 && symbol != kSixteenZeros)) throw_invalid();
    bits.skip(symbol % 16);
  }
}

}  // namespace

bool can_walk_scan(const FileView& file) { return plan_scan(file).has_value(); }

std::optional<std::uint64_t> end_of_whole_scan(const FileView& file, bool any_padding) try {
  const auto plan = plan_scan(file);
  if (!plan) return std::nullopt;
  BitReader bits(file, plan->start);
  const std::uint64_t interval = plan->restart_interval;
  for (std::uint64_t mcu = 0; mcu < plan->mcus; ++mcu) {
    if (interval != 0 && mcu > 0 && mcu % interval == 0)
      bits.take_restart_marker(mcu / interval - 1);
    for (const DataUnit& unit : plan->mcu) walk_unit(bits, unit, plan->lossless);
  }
  if (!bits.take_padding() && !any_padding) return std::nullopt;
  return bits.position();
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace grayhound::io::jpeg
