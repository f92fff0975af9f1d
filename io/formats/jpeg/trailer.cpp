#include "io/formats/jpeg/trailer.hpp"

#include <utility>

#include "io/image/embedded.hpp"
#include "io/image/exif.hpp"
#include "io/image/maker_note.hpp"
#include "io/trailer.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::string_view kGainMapPrefix = "urn:iso:std:iso:ts:21496:-1";

constexpr std::uint16_t kNumberOfImages = 0xb001, kMpEntry = 0xb002;

/// An entry of the MPF segment. Its places count from the start of the file.
struct ListedPicture {
  enum Class : std::uint8_t { kPreview = 1, kGainMap = 5 };

  std::uint64_t entry;
  unsigned type_class;
  std::uint64_t offset;
  std::uint64_t size;
};

struct PictureList {
  enum EntryField : std::uint8_t { kSize = 4, kOffset = 8, kDependents = 12, kEntryBytes = 16 };

  Bytes segment;
  Endian endian = Endian::big;
  std::uint64_t origin = 0;  ///< What the stored offsets count from.
  std::uint64_t first_entry = 0;
  std::vector<ListedPicture> others;
};

PictureList picture_list_of(const Header& header) {
  PictureList list;
  const auto found = std::ranges::find_if(
      header.segments, [](const Segment& segment) { return segment.is(kApp2, kMpfPrefix); });
  if (found == header.segments.end()) return list;
  const Bytes block = found->data.subspan(kMpfPrefix.size());
  const Ifd index = Ifd::first_of(block);
  const Bytes entries = index.value(kMpEntry);
  if (entries.empty()) return list;
  list.segment = found->whole;
  list.endian = index.endian();
  list.origin = found->offset + (block.data() - found->whole.data());
  list.first_entry = list.origin + (entries.data() - block.data());
  constexpr std::size_t kStep = PictureList::kEntryBytes;
  for (std::size_t at = kStep; at + kStep <= entries.size(); at += kStep) {
    const auto word = [&](std::size_t field) {
      return number_at(entries, at + field, 4, list.endian);
    };
    list.others.push_back({list.first_entry + at, word(0) >> 16U & 255U,
                           list.origin + word(PictureList::kOffset), word(PictureList::kSize)});
  }
  return list;
}

bool mentions(const Header& header, std::string_view word) {
  return std::ranges::any_of(header.segments, [&](const Segment& segment) {
    return segment.marker == kApp1 && has_at(segment.data, 0, "http") &&
           as_text(segment.data).find(word) != std::string_view::npos;
  });
}

/// Apple marks its JFIF segment where the further pictures are gain maps, depth maps or mattes.
bool has_apple_mark(const Header& header) {
  return std::ranges::any_of(header.segments, [](const Segment& segment) {
    return segment.is(kApp0, "JFIF") && has_at(segment.data, 14, "AMPF");
  });
}

/// Whether the further pictures serve the first, and are no pictures in their own right.
bool has_auxiliary_pictures(const Header& header) {
  return mentions(header, "hdrgm") || mentions(header, "Container:Directory") ||
         has_apple_mark(header) || std::ranges::any_of(header.segments, [](const Segment& segment) {
           return segment.is(kApp2, kGainMapPrefix);
         });
}

bool is_present(const ListedPicture& picture, const FileView& file) {
  return file.has_at(picture.offset, "\xff\xd8");
}

bool is_preview(const ListedPicture& picture) {
  return picture.type_class == ListedPicture::kPreview;
}

/// The MPF segment without the entries of previews. It keeps its size.
ByteVector without_previews(const PictureList& list) {
  ByteVector segment(list.segment.begin(), list.segment.end());
  if (std::ranges::none_of(list.others, is_preview)) return segment;
  const auto set = [&](Bytes field, std::uint64_t value) {
    ByteVector number;
    append_number(number, value, field.size(), list.endian);
    std::ranges::copy(number, segment.begin() + (field.data() - list.segment.data()));
  };
  // Entries name the pictures that depend on them by their numbers, which begin at 1.
  std::vector<std::size_t> new_numbers{0, 1};
  std::size_t count = 1;
  for (const ListedPicture& picture : list.others)
    new_numbers.push_back(is_preview(picture) ? 0 : ++count);
  const Ifd index = Ifd::first_of(list.segment.subspan(4 + kMpfPrefix.size()));
  const Bytes entries = index.value(kMpEntry);
  constexpr std::size_t kStep = PictureList::kEntryBytes;
  for (std::size_t old = 1; old < new_numbers.size(); ++old) {
    if (new_numbers[old] == 0) continue;
    for (std::size_t at = 0; at < kStep; at += 2) {
      std::size_t value = number_at(entries, (old - 1) * kStep + at, 2, list.endian);
      if (at >= PictureList::kDependents)
        value = value < new_numbers.size() ? new_numbers[value] : 0;
      set(entries.subspan((new_numbers[old] - 1) * kStep + at, 2), value);
    }
  }
  const Ifd::Entry& entry = *index.find(kMpEntry);
  set(entry.count, count * kStep / size_of_type(entry.type));
  if (index.integer(kNumberOfImages)) set(index.value(kNumberOfImages), count);
  return segment;
}

/// The colour pictures from `start` up to any video, which is not searched.
std::vector<EmbeddedPicture> unlisted_pictures(const FileView& file, std::uint64_t start) {
  // Each step looks twice as far as it goes, so that a picture which begins in it is seen whole.
  constexpr std::uint64_t kStep = std::uint64_t{8} << 20U;
  std::vector<EmbeddedPicture> pictures;
  ByteVector room;
  for (bool last = false; !last;) {
    const Bytes seen = file.look(start, std::min(file.size() - start, 2 * kStep), room);
    const Bytes data = seen.first(std::min(as_text(seen).find("ftyp"), seen.size()));
    last = data.size() < 2 * kStep;
    std::uint64_t done = kStep;
    for (EmbeddedPicture picture : colour_pictures_in(data)) {
      if (!last && picture.place.begin >= kStep) break;
      done = std::max(done, picture.place.begin + picture.place.size);
      picture.place.begin += start;
      pictures.push_back(picture);
    }
    start += done;
  }
  return pictures;
}

/// The previews that MPF or the maker's note names. Any other picture of a preview's size may be
/// something else, so it is erased as a loss.
std::vector<Extent> find_previews(const FileView& file, const Header& header, std::uint64_t end,
                                  ImageInfo& info) {
  // The makers' lengths count some bytes of their own, or of padding.
  constexpr std::uint64_t kMostSlack = 4096;
  constexpr std::uint64_t kMostPreviewPixels = 4'000'000;
  std::vector<Extent> previews;
  for (const ListedPicture& picture : picture_list_of(header).others) {
    if (is_preview(picture) && picture.offset >= end && is_present(picture, file))
      previews.push_back({picture.offset, std::min(picture.size, file.size() - picture.offset)});
  }
  std::ranges::sort(previews);
  if (info.metadata.mpf || has_auxiliary_pictures(header)) return previews;
  const std::vector<Extent> listed = previews;
  const std::uint64_t declared = MakerNote(Exif(info.metadata.exif).main()).preview_bytes();
  for (const auto& [place, pixels, is_whole] : unlisted_pictures(file, end)) {
    if (std::ranges::binary_search(listed, place.begin, {}, &Extent::begin)) continue;
    if (place.size <= declared && declared - place.size <= kMostSlack) {
      previews.push_back(place);
    } else if (pixels <= kMostPreviewPixels) {
      info.trailer_previews.push_back(place);
    }
  }
  std::ranges::sort(previews);
  return previews;
}

void copy_part(const FileView& file, Extent part, Output& output) {
  FileWindow window(file);
  while (part.size > 0) {
    const Bytes next = window.from(part.begin);
    const std::size_t size = std::min<std::uint64_t>(next.size(), part.size);
    output.write(next.first(size));
    part = {part.begin + size, part.size - size};
  }
}

/// The place in a file of a maker's offset into the trailer, and what that counts from.
struct NoteOffset {
  std::uint64_t at, origin, value;
  Endian endian;
};

std::optional<NoteOffset> note_offset_in(const FileView& file) {
  for (const Segment& segment : read_header(file).segments) {
    if (!segment.is(kApp1, kExifPrefix)) continue;
    const Bytes block = segment.data.subspan(kExifPrefix.size());
    const auto found = MakerNote(Exif(block).main()).trailer_offset();
    if (!found) break;
    const auto place_of = [&](Bytes part) {
      return segment.offset + (part.data() - segment.whole.data());
    };
    return NoteOffset{place_of(found->field), found->counts_from_tiff_header ? place_of(block) : 0,
                      number_at(found->field, 0, 4, found->endian), found->endian};
  }
  return std::nullopt;
}

/// The trailer's parts now follow each other from `new_end` on.
void mend_note_offset(const FileView& file, const ImageInfo& info, std::uint64_t new_end,
                      Output& output) {
  const auto before = note_offset_in(file);
  if (!before || before->value == 0) return;
  Input written = output.read_back();
  const FileView new_file(written);
  const auto after = note_offset_in(new_file);
  if (!after) return;
  const std::uint64_t target = before->origin + before->value;
  for (const auto& [begin, size] : info.trailer) {
    if (target >= begin && target - begin < size) {
      ByteVector word;
      append_number(word, new_end + (target - begin) - after->origin, 4, after->endian);
      return output.write_at(after->at, word.data(), word.size());
    }
    new_end += size;
  }
}

}  // namespace

void read_picture_list(const FileView& file, const Header& header, ImageInfo& info) {
  const PictureList list = picture_list_of(header);
  if (list.others.empty()) return;
  const bool auxiliary = has_auxiliary_pictures(header);
  bool needs_index = false;
  for (const ListedPicture& picture : list.others) {
    if (is_preview(picture)) continue;
    if (!auxiliary && picture.type_class != ListedPicture::kGainMap) ++info.pages;
    needs_index = needs_index || is_present(picture, file);
  }
  if (info.pages > 1 || !needs_index) return;
  info.metadata.mpf = {without_previews(list), has_apple_mark(header)};
}

void read_trailer(const FileView& file, std::uint64_t end, ImageInfo& info) {
  if (info.pages > 1 || data_between(file, end, file.size()).empty()) return;
  const Header header = read_header(file);
  std::vector<Extent> previews = find_previews(file, header, end, info);
  if (previews.empty() && picture_list_of(header).others.empty() &&
      file.has_at(end, "\xff\xd8\xff") && !has_auxiliary_pictures(header)) {
    info.pages = 2;
    return;
  }
  if (!info.trailer_previews.empty())
    info.lose(Loss::content, "a colour picture after the end of its image is left out");
  // EXIF gives the offset of such a note, and the note has offsets of the same kind.
  const Ifd exif = Exif(info.metadata.exif).main().child(Exif::kExifIfd);
  if (std::ranges::count(exif.unreadable(), MakerNote::kTag) > 0)
    info.lose(Loss::metadata, "its maker's note lies after the end of its image, and cannot move");
  // An index that stays gives the places of the other pictures, so they must not move.
  if (info.metadata.mpf) info.trailer_previews = std::exchange(previews, {});
  const auto keep_up_to = [&](std::uint64_t stop) {
    if (!data_between(file, end, stop).empty()) info.trailer.push_back({end, stop - end});
  };
  for (const auto& [begin, size] : previews) {
    keep_up_to(begin);
    end = std::max(end, begin + size);
  }
  keep_up_to(file.size());
}

void append_trailer(const FileView& file, const ImageInfo& info, Output& output) {
  const std::uint64_t new_end = output.size();
  auto preview = info.trailer_previews.begin();
  for (auto [at, size] : info.trailer) {
    const std::uint64_t stop = at + size;
    for (; preview != info.trailer_previews.end() && preview->begin < stop; ++preview) {
      const std::uint64_t begin = std::max(preview->begin, at);
      copy_part(file, {at, begin - at}, output);
      at = std::clamp(preview->begin + preview->size, begin, stop);
      output.write(ByteVector(at - begin));
    }
    copy_part(file, {at, stop - at}, output);
  }
  if (info.trailer.empty()) return;
  mend_note_offset(file, info, new_end, output);
  if (!info.metadata.mpf) return;

  const std::uint64_t old_end = info.trailer.front().begin;
  PictureList old_list = picture_list_of(read_header(file));
  std::erase_if(old_list.others, is_preview);
  Input written = output.read_back();
  const FileView new_file(written);
  const PictureList list = picture_list_of(read_header(new_file));
  const auto set = [&](std::uint64_t at, std::uint64_t value) {
    ByteVector word;
    append_number(word, value, 4, list.endian);
    output.write_at(at, word.data(), word.size());
  };
  set(list.first_entry + PictureList::kSize, new_end);
  for (std::size_t i = 0; i < list.others.size(); ++i) {
    const std::uint64_t offset = old_list.others.at(i).offset;
    if (offset >= old_end)
      set(list.others[i].entry + PictureList::kOffset, offset - old_end + new_end - list.origin);
  }
}

bool is_followed_by_file(const FileView& file, const ImageInfo& info) {
  const Header header = read_header(file);
  const PictureList list = picture_list_of(header);
  std::uint64_t start = info.trailer.empty() ? 0 : info.trailer.front().begin;
  for (const ListedPicture& picture : list.others) {
    if (is_present(picture, file))
      start = std::max(start, std::min(picture.offset + picture.size, file.size()));
  }
  const bool has_unknown_end = std::ranges::count(info.losses, kTrailerLoss, &Loss::text) > 0;
  if (start == 0 && !has_unknown_end) return info.pages > 1;
  ByteVector room;
  const Bytes rest = file.look(start, file.size() - start, room);
  const std::string_view text = as_text(rest);
  if (start == 0) return text.find("\xff\xd9\xff\xd8\xff") != std::string_view::npos;
  if (!list.others.empty() || !has_auxiliary_pictures(header)) {
    // A webcam leaves junk between its frames, which all have the same frame header.
    ByteVector frame_header{0xff, 0xc0, 0, 17, 8};
    append_number(frame_header, info.height, 2, Endian::big);
    append_number(frame_header, info.width, 2, Endian::big);
    if (begins_image(rest) || text.find(as_text(frame_header)) != std::string_view::npos)
      return true;
  }
  // A video or a maker's records may come first. A camera's next file has EXIF of its own.
  constexpr std::string_view kExifName("Exif\0\0", 6);
  constexpr std::size_t kMarkerAndLength = 4;
  for (std::size_t at = text.find(kExifName, kMarkerAndLength); at != std::string_view::npos;
       at = text.find(kExifName, at + 1)) {
    if (has_at(rest, at - kMarkerAndLength, "\xff\xe1")) return true;
  }
  return false;
}

}  // namespace grayhound::io::jpeg
