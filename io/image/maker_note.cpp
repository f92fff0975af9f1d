#include "io/image/maker_note.hpp"

#include <array>
#include <cctype>

#include "io/image/exif.hpp"
#include "io/text.hpp"

// The layouts and the tags are as ExifTool's tables give them.
namespace grayhound::io {

struct MakerNote::Layout {
  enum Offsets : std::uint8_t {
    kOwn,     ///< They count from `base` in the note, which also settles its own byte order.
    kFlat,    ///< They count from the TIFF header, and all are in the one IFD's entries.
    kNested,  ///< The same, but there are more of them inside its values.
  };
  /// Which tags lead to previews. Several makers share one set.
  enum Tags : std::uint8_t {
    kNone,
    kCanon,
    kLeica,
    kNikon,
    kOlympus,
    kPentax,
    kSamsung,
    kSigma,
    kSony
  };

  std::string_view signature;
  std::string_view make;  ///< For notes without a signature, how the Make tag begins.
  std::uint8_t start;     ///< Of the IFD.
  Offsets offsets;
  Tags tags = kNone;
  std::uint8_t base = 0;
};

namespace {

using namespace std::string_view_literals;
using NoteLayout = MakerNote::Layout;
using enum NoteLayout::Offsets;
using enum NoteLayout::Tags;

constexpr auto kNoteLayouts = std::to_array<NoteLayout>({
    {"Apple iOS\0"sv, "", 14, kOwn},
    {"FUJIFILM", "", 12, kOwn},
    {"GENERALE", "", 12, kOwn},
    {"MOT\0"sv, "", 8, kOwn},
    {"Nikon\0\2"sv, "", 18, kOwn, kNikon, 10},
    {"OLYMPUS\0"sv, "", 12, kOwn, kOlympus},
    {"OM SYSTEM\0"sv, "", 16, kOwn, kOlympus},
    {"PENTAX \0"sv, "", 10, kOwn, kPentax},
    {"RICOH\0II"sv, "", 8, kOwn, kPentax},
    {"RICOH\0MM"sv, "", 8, kOwn, kPentax},
    {"AOC\0"sv, "", 6, kFlat, kPentax},
    {"QVC\0"sv, "", 6, kFlat, kPentax},
    {"Nikon\0\1"sv, "", 8, kFlat},
    {"Panasonic\0"sv, "", 12, kFlat},
    {"SIGMA\0"sv, "", 10, kFlat, kSigma},
    {"FOVEON\0"sv, "", 10, kFlat, kSigma},
    {"SONY DSC ", "", 12, kFlat, kSony},
    {"SONY CAM ", "", 12, kFlat, kSony},
    {"SONY MOBILE", "", 12, kFlat, kSony},
    {"OLYMP\0"sv, "", 8, kNested, kOlympus},
    {"EPSON\0"sv, "", 8, kNested, kOlympus},
    {"MINOL\0"sv, "", 8, kNested, kOlympus},
    {"CAMER\0"sv, "", 8, kNested, kOlympus},
    {"SANYO\0"sv, "", 8, kNested, kOlympus},
    {"LEICA\0\2"sv, "", 8, kNested, kLeica},
    {"", "canon", 0, kFlat, kCanon},
    {"", "casio", 0, kFlat},
    {"", "dji", 0, kFlat},
    {"", "nikon", 0, kFlat},
    {"", "sony", 0, kFlat, kSony},
    {"", "minolta", 0, kFlat, kOlympus},
    {"", "konica minolta", 0, kFlat, kOlympus},
    {"", "asahi", 0, kNested, kPentax},
    {"", "samsung", 0, kNested, kSamsung},
});

struct PreviewTag {
  enum Role : std::uint8_t {
    kPicture,
    kStart,
    kLength,
    kDirectory,  ///< It points at an IFD that has a start and a length.
    kCanonInfo,  ///< Words, of which the third is the length and the sixth the start.
  };

  NoteLayout::Tags tags;
  std::uint16_t tag;
  Role role;
};

constexpr std::uint16_t kCanonPreviewInfo = 0xb6;
/// This gives the place in the file of a signature of the old pixels, which goes as a preview does.
constexpr std::uint16_t kCanonDecisionData = 0x83;

constexpr auto kPreviewTags = std::to_array<PreviewTag>({
    {kCanon, kCanonDecisionData, PreviewTag::kStart},
    {kCanon, kCanonPreviewInfo, PreviewTag::kCanonInfo},
    {kLeica, 0x300, PreviewTag::kPicture},
    {kNikon, 0x11, PreviewTag::kDirectory},
    {kOlympus, 0x81, PreviewTag::kPicture},
    {kOlympus, 0x88, PreviewTag::kStart},
    {kOlympus, 0x89, PreviewTag::kLength},
    {kOlympus, 0x100, PreviewTag::kPicture},
    {kOlympus, 0x280, PreviewTag::kPicture},
    {kOlympus, 0x1036, PreviewTag::kStart},
    {kOlympus, 0x1037, PreviewTag::kLength},
    {kOlympus, 0x2020, PreviewTag::kDirectory},
    {kPentax, 3, PreviewTag::kLength},
    {kPentax, 4, PreviewTag::kStart},
    {kPentax, 0x2000, PreviewTag::kPicture},
    {kSamsung, 0x35, PreviewTag::kDirectory},
    {kSigma, 0x1a, PreviewTag::kStart},
    {kSigma, 0x1b, PreviewTag::kLength},
    {kSigma, 0x1c, PreviewTag::kStart},
    {kSigma, 0x1d, PreviewTag::kLength},
    {kSony, 0x2001, PreviewTag::kPicture},
});

/// The fields of an entry's record.
enum RecordField : std::uint8_t {
  kTagAt = 0,
  kTypeAt = 2,
  kCountAt = 4,
  kValueAt = 8,
  kRecordBytes = 12
};

}  // namespace

MakerNote::MakerNote(const Ifd& main) {
  constexpr std::uint16_t kMake = 271;
  const Ifd exif = main.child(Exif::kExifIfd);
  const Ifd::Entry* const entry = exif.find(kTag);
  if (entry == nullptr) return;
  note_ = entry->value;
  offset_ = entry->offset;
  const std::string make = lower_case(std::string(main.text(kMake)));
  const auto* const layout = std::ranges::find_if(kNoteLayouts, [&](const Layout& each) {
    return has_at(note_, 0, each.signature) && make.starts_with(each.make);
  });
  if (layout == kNoteLayouts.end() || note_.size() < layout->start + 2U) return;
  // An editor may have changed the byte order around the note. No note has 256 entries.
  endian_ = note_[layout->start] == 0 ? Endian::big : Endian::little;
  records_ = records_at(layout->start);
  if (records_.empty()) return;
  layout_ = layout;
  for (const Bytes record : records_) find_previews(record);
}

std::vector<Bytes> MakerNote::records_at(std::uint64_t start) const {
  if (start > note_.size() - 2) return {};
  const std::uint64_t count = number(note_, start, 2);
  if (count >= 256 || count * kRecordBytes > note_.size() - start - 2) return {};
  std::vector<Bytes> records;
  records.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i)
    records.push_back(note_.subspan(start + 2 + i * kRecordBytes, kRecordBytes));
  return records;
}

std::uint64_t MakerNote::number(Bytes record, std::size_t at, std::size_t size) const {
  return number_at(record, at, size, endian_);
}

std::uint64_t MakerNote::value_size(Bytes record) const {
  const std::uint64_t size = number(record, kCountAt, 4) * size_of_type(number(record, kTypeAt, 2));
  // Canon declares twice the true size of this value, which then seems to run past the note's end.
  if (layout_->tags == kCanon && number(record, kTagAt, 2) == kCanonPreviewInfo) return size / 2;
  return size;
}

std::uint64_t MakerNote::target(Bytes record) const {
  const std::uint64_t stored = number(record, kValueAt, 4);
  return layout_->offsets == kOwn ? stored + layout_->base : stored - offset_;
}

Bytes MakerNote::value(Bytes record) const {
  const std::uint64_t size = value_size(record);
  if (size <= 4) return record.subspan(kValueAt, size);
  const std::uint64_t at = target(record);
  return at <= note_.size() && size <= note_.size() - at ? note_.subspan(at, size) : Bytes{};
}

void MakerNote::add_length(Bytes field) {
  preview_bytes_ = std::max(preview_bytes_, number(field, 0, 4));
  preview_fields_.push_back(field);
}

void MakerNote::find_previews(Bytes record) {
  const auto* const found = std::ranges::find_if(kPreviewTags, [&](const PreviewTag& each) {
    return each.tags == layout_->tags && each.tag == number(record, kTagAt, 2);
  });
  if (found == kPreviewTags.end()) return;
  // Some models use the same tags for text or for settings.
  const std::uint64_t type = number(record, kTypeAt, 2);
  const bool is_word = type == Field::kLong && value_size(record) == 4;
  if (found->role == PreviewTag::kPicture && type == Field::kUndefined) {
    add_length(record.subspan(kCountAt, 4));
    preview_fields_.push_back(record.subspan(kValueAt));
    preview_fields_.push_back(value(record));
  } else if (found->role == PreviewTag::kStart && is_word) {
    preview_fields_.push_back(record.subspan(kValueAt));
  } else if (found->role == PreviewTag::kLength && is_word) {
    add_length(record.subspan(kValueAt));
  } else if (found->role == PreviewTag::kCanonInfo && value(record).size() >= 24) {
    add_length(value(record).subspan(8, 4));
    preview_fields_.push_back(value(record).subspan(20, 4));
  } else if (found->role == PreviewTag::kDirectory) {
    const std::uint64_t start_tag = layout_->tags == kOlympus ? 0x101 : 0x201;
    for (const Bytes inner : records_at(target(record))) {
      if (number(inner, kTagAt, 2) == start_tag) preview_fields_.push_back(inner.subspan(kValueAt));
      if (number(inner, kTagAt, 2) == start_tag + 1) add_length(inner.subspan(kValueAt));
    }
  }
}

std::optional<MakerNote::TrailerOffset> MakerNote::trailer_offset() const {
  constexpr std::uint16_t kCanonVrdOffset = 0xd0, kSonyHiddenInfo = 0x2044;
  for (const Bytes record : records_) {
    const std::uint64_t tag = number(record, kTagAt, 2);
    const bool is_sonys = layout_->tags == kSony && tag == kSonyHiddenInfo;
    if ((is_sonys || (layout_->tags == kCanon && tag == kCanonVrdOffset)) &&
        value(record).size() >= 4)
      return TrailerOffset{value(record).first(4), endian_, is_sonys};
  }
  return std::nullopt;
}

bool MakerNote::can_move() const {
  if (layout_ == nullptr) {
    // Neither text nor so few bytes can hold an offset.
    const auto is_text = [](int byte) {
      return std::isprint(byte) != 0 || std::isspace(byte) != 0;
    };
    const std::size_t end = as_text(note_).find_last_not_of('\0') + 1;
    return note_.size() < kRecordBytes || std::ranges::all_of(note_.first(end), is_text);
  }
  // Readers take a note without a byte order of its own to have that of the file.
  const bool names_order = has_at(note_, 4, "MM") || has_at(note_, 0, "QVC");
  if (layout_->offsets == kNested ||
      (layout_->offsets == kFlat && endian_ == Endian::big && !names_order))
    return false;
  return std::ranges::all_of(records_, [&](Bytes record) {
    const bool is_preview = std::ranges::any_of(
        preview_fields_, [&](Bytes field) { return field.data() == &record[kValueAt]; });
    if (layout_->offsets == kFlat && number(record, kTypeAt, 2) == Field::kIfd) return false;
    return is_preview || value(record).size() == value_size(record);
  });
}

ByteVector MakerNote::moved_to(std::uint64_t offset) const {
  ByteVector copy(note_.begin(), note_.end());
  if (layout_ == nullptr || layout_->offsets == kOwn) return copy;
  if (offset + note_.size() > 0xffffffff)
    throw FileError("its maker's note cannot lie past 4 GiB in a TIFF; --strip drops it");
  const auto move = [&](Bytes field) {
    ByteVector word;
    append_number(word, number(field, 0, 4) - offset_ + offset, 4, endian_);
    std::ranges::copy(word, copy.begin() + (field.data() - note_.data()));
  };
  for (const Bytes record : records_) {
    if (value_size(record) > 4) move(record.subspan(kValueAt));
  }
  // Canon ends the note with a TIFF header that records where the note begins.
  const Bytes footer = note_.last(8);
  if (layout_->tags == kCanon && has_at(footer, 0, "II*\0"sv)) move(footer.last(4));
  return copy;
}

}  // namespace grayhound::io
