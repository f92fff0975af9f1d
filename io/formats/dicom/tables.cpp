#include "io/formats/dicom/tables.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "io/bytes.hpp"

namespace grayhound::io::dicom {
namespace {

void require_in_table(bool holds) {
  if (!holds) throw FileError("damaged DICOM: one of its lookup tables is invalid");
}

/// Expands the segments that PS3.3 C.7.9.2 defines.
class SegmentExpander {
 public:
  explicit SegmentExpander(const module::DicomTable& table)
      : data_(table.data.data, table.data.size), unit_(table.bits == 8 ? 1 : 2) {
    for (std::size_t at = 0; entries.size() < table.entries;) at = expand(at, true);
    entries.resize(table.entries);
  }

  std::vector<std::uint16_t> entries;

 private:
  enum Kind : std::uint8_t { kDiscrete, kLinear, kIndirect };

  std::uint32_t take(std::size_t& at, std::size_t size) const {
    require_in_table(at + size <= data_.size());
    return number_at(data_, std::exchange(at, at + size), size, Endian::little);
  }

  /// Returns the offset of the next segment.
  std::size_t expand(std::size_t at, bool may_be_indirect) {
    constexpr std::size_t kMostEntries = 65536;
    const unsigned kind = take(at, unit_), length = take(at, unit_);
    require_in_table(entries.size() < kMostEntries && (length > 0 || may_be_indirect));
    if (kind == kDiscrete) {
      for (unsigned i = 0; i < length; ++i) entries.push_back(take(at, unit_));
    } else if (kind == kLinear) {
      add_line(take(at, unit_), length);
    } else {
      require_in_table(kind == kIndirect && may_be_indirect);
      std::size_t copied = take(at, 4);
      for (unsigned i = 0; i < length; ++i) copied = expand(copied, false);
    }
    return at;
  }

  /// The standard leaves the rounding open, and this is pydicom's.
  void add_line(double last, unsigned length) {
    require_in_table(!entries.empty() && length > 0);
    const double first = entries.back() + (last - entries.back()) / length;
    const double step = (last - first) / std::max(length - 1, 1U);
    for (unsigned i = 0; i < length; ++i)
      entries.push_back(static_cast<std::uint16_t>(std::nearbyint(i * step + first)));
  }

  Bytes data_;
  std::size_t unit_;
};

}  // namespace

std::vector<std::uint16_t> entries_of(const module::DicomTable& table) {
  if (table.is_segmented) return SegmentExpander(table).entries;
  // Entries of 8 bits should take a byte each, but some writers give them a word.
  const std::size_t size = table.data.size / 2 >= table.entries ? 2 : 1;
  require_in_table(size == 2 || (table.bits <= 8 && table.data.size >= table.entries));
  std::vector<std::uint16_t> entries(table.entries);
  for (std::size_t i = 0; i < entries.size(); ++i)
    entries[i] = number_at({table.data.data, table.data.size}, i * size, size, Endian::little);
  return entries;
}

std::optional<DisplayWindow> window_of(const module::DicomTable& table) try {
  const std::vector<std::uint16_t> entries = entries_of(table);
  if (entries.size() < 2 || table.bits < 8 || table.bits > 16) return std::nullopt;
  // Some devices state fewer bits than their entries have.
  const int bits = std::max<int>(table.bits, std::bit_width(std::ranges::max(entries)));
  auto brightness = std::make_shared<std::vector<double>>(entries.begin(), entries.end());
  for (double& entry : *brightness) entry /= (1 << bits) - 1;
  const double low = table.first;
  return DisplayWindow{.range = {low, low + table.entries - 1}, .table = std::move(brightness)};
} catch (const FileError&) {
  return std::nullopt;
}

Palette::Palette(std::span<const module::DicomTable, 3> tables) : first_(tables[0].first) {
  for (std::size_t colour = 0; colour < 3; ++colour) {
    const module::DicomTable& table = tables[colour];
    require_in_table(table.first == first_ && table.entries == tables[0].entries);
    entries_[colour] = entries_of(table);
    if (table.bits > 8 || std::ranges::max(entries_[colour]) > 255) type_ = DType::u16;
  }
}

void Palette::apply(DType index_type, const std::byte* indices, std::size_t count,
                    std::byte* rgb) const {
  const auto last = static_cast<std::int64_t>(entries_[0].size()) - 1;
  const auto look_up = [&]<class Index, class Sample>(const Index* from, Sample* to) {
    for (const Index index : std::span(from, count)) {
      const std::int64_t place = std::clamp<std::int64_t>(index - first_, 0, last);
      for (const auto& colour : entries_) *to++ = static_cast<Sample>(colour[place]);
    }
  };
  visit_dtype(index_type, [&]<class Index>(Index) {
    if constexpr (std::is_integral_v<Index> && sizeof(Index) <= 4) {
      const auto* const from = reinterpret_cast<const Index*>(indices);
      if (type_ == DType::u8) return look_up(from, reinterpret_cast<std::uint8_t*>(rgb));
      look_up(from, reinterpret_cast<std::uint16_t*>(rgb));
    }
  });
}

}  // namespace grayhound::io::dicom
