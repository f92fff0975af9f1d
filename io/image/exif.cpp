#include "io/image/exif.hpp"

#include <array>

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

enum Type : std::uint8_t {
  kText = 2,
  kShort = 3,
  kLong = 4,
  kRational = 5,
  kSignedRational = 10,
  kFolder = 13,
  kBigLong = 16,
  kBigFolder = 18
};
constexpr std::array<std::uint8_t, 19> kTypeBytes{0, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                  8, 4, 8, 4, 0, 0, 8, 8, 8};

enum Tag : std::uint16_t {
  kWidth = 256,
  kHeight = 257,
  kOrientation = 274,
  kXResolution = 282,
  kYResolution = 283,
  kResolutionUnit = 296,
  kPixelWidth = 40962,
  kPixelHeight = 40963,
  kInteroperabilityFolder = 40965,
};
// Document, description, make, model, page name, software, date, artist, computer, copyright.
constexpr std::array<std::uint16_t, 10> kTextTags{269, 270, 271, 272, 285,
                                                  305, 306, 315, 316, 33432};

constexpr std::size_t kEntryBytes = 12;
constexpr std::uint64_t kMostEntries = 65535;
// Entries may all point at the same bytes, so a copy could otherwise dwarf its source.
constexpr std::size_t kMostFolderBytes = std::size_t{4} << 20U;
constexpr std::string_view kLittleHeader = "II*\0\x08\0\0\0"sv;

const Exif::Entry* find(const std::vector<Exif::Entry>& folder, std::uint16_t tag) {
  const auto found = std::ranges::find(folder, tag, &Exif::Entry::tag);
  return found == folder.end() ? nullptr : &*found;
}

bool is_integer(const Exif::Entry& entry) {
  return entry.count == 1 &&
         (entry.type == kShort || entry.type == kLong || entry.type == kFolder ||
          entry.type == kBigLong || entry.type == kBigFolder);
}

/// A directory and its values, little-endian, to stand at `offset`.
ByteVector serialise(const std::vector<Exif::Entry>& folder, Endian from, std::uint64_t offset) {
  ByteVector table;
  ByteVector values;
  append_number(table, folder.size(), 2, Endian::little);
  for (const Exif::Entry& entry : folder) {
    ByteVector value(entry.value.begin(), entry.value.end());
    const std::size_t word =
        entry.type == kRational || entry.type == kSignedRational ? 4 : kTypeBytes[entry.type];
    if (from == Endian::big) swap_bytes(value.data(), word, value.size() / word);
    append_number(table, entry.tag, 2, Endian::little);
    append_number(table, entry.type, 2, Endian::little);
    append_number(table, entry.count, 4, Endian::little);
    value.resize(std::max<std::size_t>(value.size() + value.size() % 2, 4));
    if (value.size() == 4) {
      append(table, value);
    } else {
      append_number(table, offset + 6 + folder.size() * kEntryBytes + values.size(), 4,
                    Endian::little);
      append(values, value);
    }
  }
  append_number(table, 0, 4, Endian::little);
  append(table, values);
  return table;
}

}  // namespace

Exif::Exif(Bytes block, std::uint64_t folder) : block_(block) {
  if (block.size() < 8 || !(has_at(block, 0, "II") || has_at(block, 0, "MM"))) return;
  if (block[0] == 'M') endian_ = Endian::big;
  const std::uint32_t version = number_at(block, 2, 2, endian_);
  big_ = version == 43 && folder != 0;
  if (version != 42 && !big_) return;
  main_offset_ = folder != 0 ? folder : number_at(block, 4, 4, endian_);
  main_ = read_folder(main_offset_);
}

Exif::Folder Exif::read_folder(std::uint64_t offset) const {
  Folder folder;
  // BigTIFF widens the number of entries, and each one's count and value.
  const std::size_t head = big_ ? 8 : 2, word = big_ ? 8 : 4, entry_bytes = 4 + 2 * word;
  const auto field = [&](std::uint64_t at, std::size_t size) {
    return number_at<std::uint64_t>(block_, at, size, endian_);
  };
  if (offset < 8 || offset > block_.size() - head) return folder;
  const std::uint64_t entries =
      std::min({field(offset, head), (block_.size() - offset - head) / entry_bytes, kMostEntries});
  std::uint64_t total = 0;
  for (std::uint64_t i = 0; i < entries; ++i) {
    const std::uint64_t at = offset + head + i * entry_bytes;
    Entry entry{static_cast<std::uint16_t>(field(at, 2)),
                static_cast<std::uint16_t>(field(at + 2, 2)),
                static_cast<std::uint32_t>(field(at + 4, word)),
                {}};
    if (entry.type >= kTypeBytes.size() || kTypeBytes[entry.type] == 0) continue;
    const std::uint64_t size = std::uint64_t{entry.count} * kTypeBytes[entry.type];
    const std::uint64_t value = size <= word ? at + 4 + word : field(at + 4 + word, word);
    if (value > block_.size() || size > block_.size() - value || total + size > kMostFolderBytes)
      continue;
    total += size;
    entry.value = block_.subspan(value, size);
    folder.push_back(entry);
  }
  return folder;
}

Exif::Folder Exif::subfolder(std::uint16_t tag) const {
  return read_folder(static_cast<std::uint64_t>(number(main_, tag).value_or(0)));
}

std::optional<double> Exif::number(const Folder& folder, std::uint16_t tag) const {
  const Entry* const entry = find(folder, tag);
  if (entry == nullptr) return std::nullopt;
  if (is_integer(*entry)) {
    // No size or offset is larger, and up to here a double converts back.
    return std::min(number_at<std::uint64_t>(entry->value, 0, entry->value.size(), endian_),
                    std::uint64_t{1} << 53U);
  }
  if (entry->type != kRational || entry->count != 1) return std::nullopt;
  const double denominator = number_at(entry->value, 4, 4, endian_);
  if (denominator == 0) return std::nullopt;
  return number_at(entry->value, 0, 4, endian_) / denominator;
}

void Exif::set_integer(ByteVector& copy, const Folder& folder, std::uint16_t tag,
                       double value) const {
  const Entry* const entry = find(folder, tag);
  if (entry == nullptr || !is_integer(*entry)) return;
  ByteVector field;
  append_number(field, static_cast<std::uint64_t>(value), entry->value.size(), endian_);
  std::ranges::copy(field, copy.begin() + (entry->value.data() - block_.data()));
}

int Exif::orientation() const {
  const Entry* const entry = find(main_, kOrientation);
  const double value =
      entry != nullptr && is_integer(*entry) ? number(main_, kOrientation).value_or(1) : 1;
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

std::optional<Resolution> Exif::resolution() const {
  const auto x = number(main_, kXResolution);
  const auto y = number(main_, kYResolution);
  const double unit = number(main_, kResolutionUnit).value_or(2);
  if (!x || !y || (unit != 2 && unit != 3)) return std::nullopt;
  return unit == 2 ? Resolution{*x, *y} : Resolution{*x * 2.54, *y * 2.54};
}

std::vector<std::pair<std::uint16_t, std::string>> Exif::texts() const {
  std::vector<std::pair<std::uint16_t, std::string>> found;
  for (const std::uint16_t tag : kTextTags) {
    if (const Entry* const entry = find(main_, tag); entry != nullptr && entry->type == kText) {
      found.emplace_back(tag, as_text(entry->value));
    }
  }
  return found;
}

Bytes Exif::value(std::uint16_t tag) const {
  const Entry* const entry = find(main_, tag);
  return entry != nullptr ? entry->value : Bytes{};
}

ByteVector Exif::upright(bool transposed) const {
  ByteVector copy(block_.begin(), block_.end());
  if (!valid()) return copy;
  const auto swap_sizes = [&](const Folder& folder, Tag width_tag, Tag height_tag) {
    const auto width = number(folder, width_tag);
    const auto height = number(folder, height_tag);
    if (!width || !height) return;
    set_integer(copy, folder, width_tag, *height);
    set_integer(copy, folder, height_tag, *width);
  };
  if (transposed) {
    swap_sizes(main_, kWidth, kHeight);
    swap_sizes(subfolder(kPhotoFolder), kPixelWidth, kPixelHeight);
  }
  set_integer(copy, main_, kOrientation, 1);
  const std::uint64_t link =
      main_offset_ + 2 + number_at(block_, main_offset_, 2, endian_) * kEntryBytes;
  if (link + 4 <= copy.size()) std::fill_n(&copy[link], 4, 0);
  return copy;
}

ByteVector Exif::relocate(std::uint16_t folder, std::uint64_t offset) const {
  Folder entries = subfolder(folder);
  std::erase_if(entries, [](const Entry& entry) {
    return entry.type >= kFolder || entry.tag == kInteroperabilityFolder;
  });
  return entries.empty() ? ByteVector{} : serialise(entries, endian_, offset);
}

ByteVector Exif::extract() const {
  Folder kept;
  for (const std::uint16_t tag : kTextTags) {
    if (const Entry* const entry = find(main_, tag); entry != nullptr && entry->type < kFolder)
      kept.push_back(*entry);
  }
  // The subfolders go first, so that the main directory knows their offsets.
  ByteVector block;
  append(block, as_bytes(kLittleHeader));
  std::array<ByteVector, 2> pointers;
  for (const std::uint16_t tag : {kPhotoFolder, kGpsFolder}) {
    const ByteVector folder = relocate(tag, block.size());
    if (folder.empty()) continue;
    ByteVector& pointer = pointers[tag == kPhotoFolder ? 0 : 1];
    append_number(pointer, block.size(), 4, endian_);
    kept.push_back({tag, kLong, 1, pointer});
    append(block, folder);
  }
  if (kept.empty()) return {};
  ByteVector main_offset;
  append_number(main_offset, block.size(), 4, Endian::little);
  std::ranges::copy(main_offset, block.begin() + 4);
  append(block, serialise(kept, endian_, block.size()));
  return block;
}

ByteVector Exif::of_orientation(int orientation) {
  const std::array<std::uint8_t, 2> value{static_cast<std::uint8_t>(orientation), 0};
  ByteVector block;
  append(block, as_bytes(kLittleHeader));
  append(block, serialise({{kOrientation, kShort, 1, value}}, Endian::little, block.size()));
  return block;
}

}  // namespace grayhound::io
