#include "io/formats/jpeg/trailer.hpp"

#include "io/image/ifd.hpp"
#include "io/trailer.hpp"

namespace grayhound::io::jpeg {
namespace {

constexpr std::string_view kGainMapPrefix = "urn:iso:std:iso:ts:21496:-1";

/// An entry of the MPF segment. Its places count from the start of the file.
struct ListedPicture {
  enum Class : std::uint8_t { kPreview = 1, kGainMap = 5 };

  std::uint64_t entry;
  unsigned type_class;
  std::uint64_t offset;
  std::uint64_t size;
};

struct PictureList {
  enum EntryField : std::uint8_t { kSize = 4, kOffset = 8, kEntryBytes = 16 };

  Bytes segment;
  Endian endian = Endian::big;
  std::uint64_t origin = 0;  ///< What the stored offsets count from.
  std::uint64_t first_entry = 0;
  std::vector<ListedPicture> others;
};

PictureList picture_list_of(const Header& header) {
  constexpr std::uint16_t kMpEntry = 0xb002;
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

void copy_part(const FileView& file, Extent part, Output& output) {
  FileWindow window(file);
  while (part.size > 0) {
    const Bytes next = window.from(part.begin);
    const std::size_t size = std::min<std::uint64_t>(next.size(), part.size);
    output.write(next.first(size));
    part = {part.begin + size, part.size - size};
  }
}

}  // namespace

void read_picture_list(const FileView& file, const Header& header, ImageInfo& info) {
  const PictureList list = picture_list_of(header);
  if (list.others.empty()) return;
  const bool auxiliary = has_auxiliary_pictures(header);
  bool needs_index = false;
  for (const ListedPicture& picture : list.others) {
    if (picture.type_class == ListedPicture::kPreview) continue;
    if (!auxiliary && picture.type_class != ListedPicture::kGainMap) ++info.pages;
    needs_index = needs_index || is_present(picture, file);
  }
  if (info.pages > 1 || !needs_index) return;
  info.metadata.mpf = {{list.segment.begin(), list.segment.end()}, has_apple_mark(header)};
}

void read_trailer(const FileView& file, std::uint64_t end, ImageInfo& info) {
  if (info.pages > 1 || data_between(file, end, file.size()).empty()) return;
  const Header header = read_header(file);
  PictureList list = picture_list_of(header);
  if (list.others.empty() && file.has_at(end, "\xff\xd8\xff") && !has_auxiliary_pictures(header)) {
    info.pages = 2;
    return;
  }
  const auto keep_up_to = [&](std::uint64_t stop) {
    if (!data_between(file, end, stop).empty()) info.trailer.push_back({end, stop - end});
  };
  // A preview shows the old picture, as the EXIF thumbnail does. An index that stays needs them
  // all.
  if (info.metadata.mpf) list.others.clear();
  std::ranges::sort(list.others, {}, &ListedPicture::offset);
  for (const ListedPicture& preview : list.others) {
    if (preview.offset < end || !is_present(preview, file)) continue;
    keep_up_to(preview.offset);
    end = std::min(preview.offset + preview.size, file.size());
  }
  keep_up_to(file.size());
}

void append_trailer(const FileView& file, const ImageInfo& info, Output& output) {
  const std::uint64_t new_end = output.size();
  for (const Extent part : info.trailer) copy_part(file, part, output);
  if (info.trailer.empty() || !info.metadata.mpf) return;

  const std::uint64_t old_end = info.trailer.front().begin;
  const PictureList old_list = picture_list_of(read_header(file));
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

}  // namespace grayhound::io::jpeg
