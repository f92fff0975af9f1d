#include "io/image/ifd.hpp"

#include <array>

namespace grayhound::io {
namespace {

constexpr std::uint64_t kMostEntries = 65535;

/// A rational is two words.
std::size_t word_size_of_type(std::uint16_t type) {
  return type == Field::kRational || type == Field::kSignedRational ? 4 : size_of_type(type);
}

bool is_unsigned(std::uint16_t type) {
  return type == Field::kByte || type == Field::kShort || type == Field::kLong ||
         type == Field::kIfd || type == Field::kLong8 || type == Field::kIfd8;
}

/// BigTIFF widens the number of entries, and each entry's count and value.
struct Widths {
  explicit Widths(bool big) : count(big ? 8 : 2), word(big ? 8 : 4), entry(4 + 2 * word) {}
  std::size_t count, word, entry;
};

}  // namespace

std::size_t size_of_type(std::uint16_t type) {
  constexpr std::array<std::uint8_t, 19> kSizes{0, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                8, 4, 8, 4, 0, 0, 8, 8, 8};
  if (type == Field::kUtf8) return 1;
  return type < kSizes.size() ? kSizes[type] : 0;
}

Field Field::of_numbers(std::uint16_t tag, Type type, const std::vector<std::uint64_t>& numbers) {
  Field field{tag, type, {}};
  for (const std::uint64_t number : numbers)
    append_number(field.value, number, word_size_of_type(type), Endian::little);
  return field;
}

Field Field::of_text(std::uint16_t tag, std::string_view text) {
  Field field{tag, kAscii, {text.begin(), text.end()}};
  field.value.push_back(0);
  return field;
}

Ifd::Ifd(const FileView& file, std::uint64_t offset) : file_(file), offset_(offset) {
  const Bytes header = file.size() < 8 ? Bytes{} : file.keep(0, 8);
  if (!has_at(header, 0, "II") && !has_at(header, 0, "MM")) return;
  if (header[0] == 'M') endian_ = Endian::big;
  const auto number = [&](Bytes part, std::uint64_t at, std::size_t size) {
    return number_at<std::uint64_t>(part, at, size, endian_);
  };
  big_ = number(header, 2, 2) == 43;
  const Widths widths(big_);
  if ((number(header, 2, 2) != 42 && !big_) || offset < 8 || offset > file.size() - widths.count)
    return;

  const std::uint64_t room = (file.size() - offset - widths.count) / widths.entry;
  const std::uint64_t count =
      std::min({number(file.keep(offset, widths.count), 0, widths.count), room, kMostEntries});
  table_ = file.keep(offset, widths.count + count * widths.entry);
  if (const std::uint64_t end = offset + table_.size(); widths.word <= file.size() - end)
    link_ = file.keep(end, widths.word);
  // Entries may all point at the same bytes, so a copy could otherwise dwarf its source.
  std::uint64_t budget = 2 * file.size();
  for (std::uint64_t at = widths.count; at < table_.size(); at += widths.entry) {
    const auto tag = static_cast<std::uint16_t>(number(table_, at, 2));
    const auto type = static_cast<std::uint16_t>(number(table_, at + 2, 2));
    const std::uint64_t size =
        std::min(number(table_, at + 4, widths.word), file.size() + 1) * size_of_type(type);
    const std::uint64_t field = at + 4 + widths.word;
    const bool is_inline = size <= widths.word;
    const std::uint64_t value = is_inline ? offset + field : number(table_, field, widths.word);
    if (size_of_type(type) == 0 || value > file.size() ||
        size > std::min(file.size() - value, budget)) {
      unreadable_.push_back(tag);
      continue;
    }
    budget -= size;
    entries_.push_back({tag, type, is_inline ? table_.subspan(field, size) : file.keep(value, size),
                        value, table_.subspan(at + 4, widths.word)});
  }
}

Ifd Ifd::first_of(const FileView& file) {
  const Ifd header(file, 0);
  const std::size_t word = Widths(header.big_).word;
  if (file.size() < 2 * word) return {file, 0};
  return {file, number_at<std::uint64_t>(file.keep(word, word), 0, word, header.endian_)};
}

std::uint64_t Ifd::next() const {
  return number_at<std::uint64_t>(link_, 0, link_.size(), endian_);
}

const Ifd::Entry* Ifd::find(std::uint16_t tag) const {
  const auto found = std::ranges::find(entries_, tag, &Entry::tag);
  return found == entries_.end() ? nullptr : &*found;
}

Bytes Ifd::value(std::uint16_t tag) const {
  const Entry* const entry = find(tag);
  return entry != nullptr ? entry->value : Bytes{};
}

std::string_view Ifd::text(std::uint16_t tag) const {
  const std::string_view all = as_text(value(tag));
  return all.substr(0, all.find('\0'));
}

std::vector<std::uint64_t> Ifd::integers(std::uint16_t tag) const {
  std::vector<std::uint64_t> numbers;
  const Entry* const entry = find(tag);
  if (entry == nullptr || !is_unsigned(entry->type)) return numbers;
  const std::size_t size = size_of_type(entry->type);
  for (std::size_t at = 0; at < entry->value.size(); at += size)
    numbers.push_back(number_at<std::uint64_t>(entry->value, at, size, endian_));
  return numbers;
}

std::optional<std::uint64_t> Ifd::integer(std::uint16_t tag) const {
  const std::vector<std::uint64_t> numbers = integers(tag);
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

std::optional<double> Ifd::number(std::uint16_t tag) const {
  if (const auto whole = integer(tag)) return static_cast<double>(*whole);
  const Entry* const entry = find(tag);
  if (entry == nullptr || entry->type != Field::kRational || entry->value.size() != 8)
    return std::nullopt;
  const double denominator = number_at(entry->value, 4, 4, endian_);
  if (denominator == 0) return std::nullopt;
  return number_at(entry->value, 0, 4, endian_) / denominator;
}

Field Ifd::copy(const Entry& entry) const {
  Field field{entry.tag, entry.type, {entry.value.begin(), entry.value.end()}};
  // Photoshop declares IPTC's bytes to be longs.
  constexpr std::uint16_t kIptc = 33723;
  const std::size_t word = word_size_of_type(entry.type);
  if (entry.tag != kIptc && endian_ == Endian::big)
    swap_bytes(field.value.data(), word, field.value.size() / word);
  return field;
}

void add_pixel_extents(const Ifd& ifd, std::vector<Extent>& extents) {
  for (const auto& [offsets_tag, sizes_tag] : kPixelTags) {
    const std::vector<std::uint64_t> offsets = ifd.integers(offsets_tag);
    const std::vector<std::uint64_t> sizes = ifd.integers(sizes_tag);
    for (std::size_t i = 0; i < offsets.size(); ++i)
      extents.push_back({offsets[i], i < sizes.size() ? sizes[i] : 0});
  }
}

void add_tag_extents(const Ifd& ifd, std::vector<Extent>& extents) {
  const auto add = [&](std::uint64_t offset, Bytes part) {
    if (!part.empty()) extents.push_back({offset, part.size()});
  };
  add(ifd.offset(), ifd.table());
  add(ifd.offset() + ifd.table().size(), ifd.link());
  for (const Ifd::Entry& entry : ifd.entries()) add(entry.offset, entry.value);
}

SerialIfd serialise(std::vector<Field> fields, std::uint64_t offset, bool big) {
  std::ranges::stable_sort(fields, {}, &Field::tag);
  fields.erase(std::ranges::unique(fields, {}, &Field::tag).begin(), fields.end());
  const Widths widths(big);
  const std::size_t link = widths.count + fields.size() * widths.entry;
  ByteVector table;
  ByteVector values;
  std::map<std::uint16_t, std::size_t> places;
  append_number(table, fields.size(), widths.count, Endian::little);
  for (Field& field : fields) {
    append_number(table, field.tag, 2, Endian::little);
    append_number(table, field.type, 2, Endian::little);
    append_number(table, field.value.size() / size_of_type(field.type), widths.word,
                  Endian::little);
    if (field.value.size() <= widths.word) {
      field.value.resize(widths.word);
      append(table, field.value);
      continue;
    }
    append_number(table, offset + link + widths.word + values.size(), widths.word, Endian::little);
    places[field.tag] = link + widths.word + values.size();
    append(values, field.value);
    values.resize(values.size() + values.size() % 2);
  }
  append_number(table, 0, widths.word, Endian::little);
  append(table, values);
  return {std::move(table), link, std::move(places)};
}

}  // namespace grayhound::io
