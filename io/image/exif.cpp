#include "io/image/exif.hpp"

#include <utility>

#include "io/image/maker_note.hpp"

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;

// A tag for the vertical comes right after its twin for the horizontal.
enum Tag : std::uint16_t {
  kWidth = 256,
  kOrientation = 274,
  kSubjectArea = 37396,
  kPixelXDimension = 40962,
  kFocalPlaneXResolution = 41486,
  kSubjectLocation = 41492,
};

/// `block` begins with room for the header.
ByteVector with_main_ifd(ByteVector block, std::vector<Field> fields) {
  ByteVector header;
  append(header, as_bytes("II*\0"sv));
  append_number(header, block.size(), 4, Endian::little);
  std::ranges::copy(header, block.begin());
  append(block, serialise(std::move(fields), block.size(), false).bytes);
  return block;
}

/// The fields that hold no offset.
std::vector<Field> movable_fields(const Ifd& ifd) {
  std::vector<Field> fields;
  for (const Ifd::Entry& entry : ifd.entries()) {
    if (entry.type != Field::kIfd && entry.type != Field::kIfd8 &&
        entry.tag != Exif::kInteroperabilityIfd &&
        (entry.tag != MakerNote::kTag || ifd.find(entry.tag) == &entry))
      fields.push_back(ifd.copy(entry));
  }
  return fields;
}

}  // namespace

std::optional<int> orientation_of(const Ifd& ifd) {
  const std::uint64_t value = ifd.integer(kOrientation).value_or(0);
  return value >= 1 && value <= 8 ? std::optional(static_cast<int>(value)) : std::nullopt;
}

void read_resolution(const Ifd& ifd, Metadata& metadata) {
  enum Unit : std::uint8_t { kNone = 1, kInch, kCentimetre };
  const auto x = ifd.number(kXResolution);
  const auto y = ifd.number(kYResolution);
  if (!x || !y || metadata.dpi) return;
  const std::uint64_t unit = ifd.integer(kResolutionUnit).value_or(kInch);
  if (unit == kNone) metadata.set_aspect(*x, *y);
  if (unit == kInch) metadata.set_dpi(*x, *y);
  if (unit == kCentimetre) metadata.set_dpi(*x * 2.54, *y * 2.54);
}

void Exif::overwrite(ByteVector& copy, Bytes place, Bytes value) const {
  if (!place.empty()) std::ranges::copy(value, copy.begin() + (place.data() - block_.data()));
}

void Exif::set_integer(ByteVector& copy, Bytes place, std::uint64_t value) const {
  ByteVector field;
  append_number(field, value, place.size(), main_.endian());
  overwrite(copy, place, field);
}

void Exif::swap_values(ByteVector& copy, const Ifd& ifd, std::uint16_t x_tag) const {
  const std::uint16_t y_tag = x_tag + 1;
  const Bytes x = ifd.value(x_tag);
  const Bytes y = ifd.value(y_tag);
  const auto whole_x = ifd.integer(x_tag);
  const auto whole_y = ifd.integer(y_tag);
  if (whole_x && whole_y) {
    set_integer(copy, x, *whole_y);
    set_integer(copy, y, *whole_x);
  } else if (x.size() == y.size()) {
    overwrite(copy, x, y);
    overwrite(copy, y, x);
  }
}

ByteVector Exif::upright(bool transposed) const {
  ByteVector copy(block_.begin(), block_.end());
  if (transposed) {
    const Ifd exif = main_.child(kExifIfd);
    swap_values(copy, main_, kWidth);
    swap_values(copy, main_, kXResolution);
    swap_values(copy, exif, kPixelXDimension);
    swap_values(copy, exif, kFocalPlaneXResolution);
  }
  if (orientation_of(main_)) set_integer(copy, main_.value(kOrientation), 1);
  return copy;
}

/// The later entries and the link to the next IFD move up, and zeros follow them.
void Exif::erase_tags(ByteVector& copy, const Ifd& ifd,
                      const std::vector<std::uint16_t>& tags) const {
  constexpr std::size_t kEntryBytes = 12;
  if (ifd.table().empty()) return;
  const Bytes table = Bytes(copy).subspan(ifd.offset(), ifd.table().size());
  ByteVector entries, kept;
  for (std::size_t at = 2; at + kEntryBytes <= table.size(); at += kEntryBytes) {
    if (std::ranges::count(tags, number_at(table, at, 2, ifd.endian())) == 0)
      append(entries, table.subspan(at, kEntryBytes));
  }
  append_number(kept, entries.size() / kEntryBytes, 2, ifd.endian());
  append(kept, entries);
  append(kept, ifd.link());
  kept.resize(table.size() + ifd.link().size());
  overwrite(copy, ifd.table(), kept);
}

bool Exif::locates_subject() const {
  const Ifd exif = main_.child(kExifIfd);
  return exif.find(kSubjectArea) != nullptr || exif.find(kSubjectLocation) != nullptr;
}

ByteVector Exif::cropped(std::uint64_t width, std::uint64_t height, bool has_steps) const {
  ByteVector copy(block_.begin(), block_.end());
  const Ifd exif = main_.child(kExifIfd);
  const auto set_size = [&](const Ifd& ifd, std::uint16_t x_tag) {
    if (ifd.integer(x_tag)) set_integer(copy, ifd.value(x_tag), width);
    if (ifd.integer(x_tag + 1)) set_integer(copy, ifd.value(x_tag + 1), height);
  };
  set_size(main_, kWidth);
  set_size(exif, kPixelXDimension);
  std::vector<std::uint16_t> stale{kSubjectArea, kSubjectLocation};
  if (has_steps) {
    stale.insert(stale.end(), {kFocalPlaneXResolution, kFocalPlaneXResolution + 1});
    erase_tags(copy, main_, {kXResolution, kYResolution});
  }
  erase_tags(copy, exif, stale);
  return copy;
}

std::vector<Field> copy_exif_ifds(const Ifd& parent, ByteVector& bytes, std::uint64_t offset,
                                  bool big) {
  const MakerNote note(parent);
  const auto place = [&](std::uint16_t tag, std::vector<Field> fields, std::vector<Field>& above) {
    if (tag == Exif::kExifIfd && !note.can_move())
      std::erase_if(fields, [](const Field& field) { return field.tag == MakerNote::kTag; });
    if (fields.empty()) return;
    const std::uint64_t at = offset + bytes.size();
    SerialIfd ifd = serialise(std::move(fields), at, big);
    if (tag == Exif::kExifIfd && ifd.places.contains(MakerNote::kTag)) {
      const std::size_t start = ifd.places[MakerNote::kTag];
      std::ranges::copy(note.moved_to(at + start), &ifd.bytes[start]);
    }
    append(bytes, ifd.bytes);
    above.push_back(Field::of_numbers(tag, big ? Field::kLong8 : Field::kLong, {at}));
  };
  const Ifd exif = parent.child(Exif::kExifIfd);
  std::vector<Field> exif_fields = movable_fields(exif);
  std::vector<Field> pointers;
  place(Exif::kInteroperabilityIfd, movable_fields(exif.child(Exif::kInteroperabilityIfd)),
        exif_fields);
  place(Exif::kExifIfd, std::move(exif_fields), pointers);
  place(Exif::kGpsIfd, movable_fields(parent.child(Exif::kGpsIfd)), pointers);
  return pointers;
}

ByteVector Exif::extract(const Ifd& main, std::vector<Field> fields) {
  // The other IFDs go first, so that the main one knows their offsets.
  ByteVector block(8);
  std::ranges::move(copy_exif_ifds(main, block, 0, false), std::back_inserter(fields));
  return fields.empty() ? ByteVector{} : with_main_ifd(std::move(block), std::move(fields));
}

ByteVector Exif::of_orientation(int orientation) {
  return with_main_ifd(ByteVector(8), {Field::of_numbers(kOrientation, Field::kShort,
                                                         {static_cast<unsigned>(orientation)})});
}

}  // namespace grayhound::io
