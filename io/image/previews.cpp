#include "io/image/previews.hpp"

#include "io/image/embedded.hpp"
#include "io/image/exif.hpp"
#include "io/image/maker_note.hpp"
#include "io/image/xmp.hpp"

namespace grayhound::io {
namespace {

constexpr std::uint16_t kSubIfds = 330;

void erase_colour_pictures(std::span<std::uint8_t> data) {
  for (const EmbeddedPicture& picture : colour_pictures_in(data))
    fill_extents(data, {picture.place}, 0);
}

Extent place_in(Bytes whole, Bytes part) {
  if (part.empty()) return {0, 0};
  return {static_cast<std::uint64_t>(part.data() - whole.data()), part.size()};
}

/// The IFDs after the main one and under it, and the pixels that any of them points at.
std::vector<Extent> thumbnail_extents(Bytes block, const Ifd& main) {
  constexpr std::size_t kMostIfds = 16;
  std::vector<Extent> extents;
  add_pixel_extents(main, extents);
  std::vector<std::uint64_t> offsets = main.integers(kSubIfds);
  offsets.insert(offsets.begin(), main.next());
  for (std::size_t i = 0; i < std::min(offsets.size(), kMostIfds); ++i) {
    const Ifd ifd(block, offsets[i]);
    add_tag_extents(ifd, extents);
    add_pixel_extents(ifd, extents);
    if (ifd.next() != 0) offsets.push_back(ifd.next());
  }
  return extents;
}

/// The fields that lead from the main IFD and from the maker's note to a preview.
std::vector<Extent> preview_pointers(Bytes block, const Ifd& main) {
  std::vector<Extent> extents{place_in(block, main.link())};
  if (const Ifd::Entry* const entry = main.find(kSubIfds))
    extents.push_back(place_in(block, entry->count));
  for (const auto& [offsets_tag, sizes_tag] : kPixelTags) {
    extents.push_back(place_in(block, main.value(offsets_tag)));
    extents.push_back(place_in(block, main.value(sizes_tag)));
  }
  const MakerNote note(main);
  for (const Bytes field : note.preview_fields()) extents.push_back(place_in(block, field));
  return extents;
}

/// All but the previews in Photoshop's resources, IPTC and XMP, which the main IFD may hold too.
void erase_own_exif_previews(ByteVector& block) {
  const ByteVector original = block;
  const Exif parsed(original);
  if (!parsed.valid()) return erase_colour_pictures(block);
  const Ifd& main = parsed.main();
  const Ifd exif = main.child(Exif::kExifIfd);
  std::vector<Extent> kept{{0, 8}};
  for (const Ifd& ifd :
       {main, exif, exif.child(Exif::kInteroperabilityIfd), main.child(Exif::kGpsIfd)})
    add_tag_extents(ifd, kept);
  std::ranges::sort(kept);

  // A wrong offset or length may reach into the tags that stay, so those are put back.
  std::vector<Extent> thumbnails = thumbnail_extents(original, main);
  fill_extents(block, thumbnails, 0);
  std::uint64_t used = 0;
  for (const auto& [begin, size] : kept) {
    std::copy_n(&original[begin], size, &block[begin]);
    used = std::max(used, begin + size);
  }
  // Editors leave old thumbnails behind that nothing points at, and makers have many tags for them.
  for (auto [place, pixels, is_whole] : colour_pictures_in(block)) {
    const auto next = std::ranges::upper_bound(kept, place.begin, {}, &Extent::begin);
    if (!is_whole && next != kept.end())
      place.size = std::min(place.size, next->begin - place.begin);
    fill_extents(block, {place}, 0);
    thumbnails.push_back(place);
  }
  fill_extents(block, preview_pointers(original, main), 0);

  used = std::max<std::uint64_t>(used, as_text(block).find_last_not_of('\0') + 1);
  for (const Extent& thumbnail : thumbnails) {
    if (thumbnail.begin >= used && thumbnail.begin < block.size()) block.resize(thumbnail.begin);
  }
}

/// The places must be in order, and may overlap.
void cut_out(ByteVector& data, const std::vector<Extent>& places) {
  if (places.empty()) return;
  ByteVector rest;
  std::uint64_t at = 0;
  for (const auto& [begin, size] : places) {
    if (begin > at) append(rest, Bytes(data).subspan(at, begin - at));
    at = std::max(at, begin + size);
  }
  append(rest, Bytes(data).subspan(at));
  data = std::move(rest);
}

}  // namespace

void fill_extents(std::span<std::uint8_t> data, std::vector<Extent> places, std::uint8_t filler) {
  std::ranges::sort(places);
  std::uint64_t done = 0;
  for (const auto& [begin, size] : places) {
    if (begin >= data.size()) return;
    const std::uint64_t start = std::max(done, begin);
    done = std::max(done, begin + std::min(size, data.size() - begin));
    if (start < done) std::ranges::fill(data.subspan(start, done - start), filler);
  }
}

void erase_exif_previews(ByteVector& block) {
  if (block.empty()) return;
  const Exif parsed(block);
  for (const Ifd::Entry& entry : parsed.main().entries())
    erase_previews_in_tag(entry.tag, std::span(block).subspan(entry.offset, entry.value.size()));
  erase_own_exif_previews(block);
}

void erase_xmp_previews(ByteVector& packet) {
  if (!packet.empty()) cut_out(packet, xmp::thumbnails_in(packet));
}

void erase_photoshop_previews(ByteVector& resources) {
  enum Id : std::uint16_t {
    kIptc = 1028,
    kOldThumbnail = 1033,
    kThumbnail = 1036,
    kExif = 1058,
    kExif3 = 1059,
    kXmp = 1060
  };
  // A resource is a signature, an id, a name after its length, and data after its length. The name
  // and the data are padded to even sizes.
  constexpr std::size_t kNameAt = 6;
  ByteVector result;
  Bytes rest = resources;
  while (rest.size() > kNameAt && rest[0] != 0) {
    const std::size_t size_at = kNameAt + (rest[kNameAt] / 2 + 1) * 2;
    if (size_at + 4 > rest.size()) break;
    const std::size_t size = number_at(rest, size_at, 4, Endian::big);
    if (size > rest.size() - size_at - 4) break;
    const Bytes resource = rest.first(std::min(size_at + 4 + size + size % 2, rest.size()));
    rest = rest.subspan(resource.size());
    const unsigned id = has_at(resource, 0, "8BIM") ? number_at(resource, 4, 2, Endian::big) : 0;
    if (id == kThumbnail || id == kOldThumbnail) continue;
    const Bytes stored = resource.subspan(size_at + 4, size);
    ByteVector data(stored.begin(), stored.end());
    if (id == kIptc) erase_iptc_previews(data);
    if (id == kExif || id == kExif3) erase_own_exif_previews(data);
    if (id == kXmp) erase_xmp_previews(data);
    if (std::ranges::equal(data, stored)) {
      append(result, resource);
      continue;
    }
    append(result, resource.first(size_at));
    append_number(result, data.size(), 4, Endian::big);
    data.resize(data.size() + data.size() % 2);
    append(result, data);
  }
  append(result, rest);
  erase_colour_pictures(result);
  resources = std::move(result);
}

void erase_iptc_previews(ByteVector& records) {
  constexpr unsigned kTagMarker = 0x1c, kLongForm = 0x8000;
  // In record 2, these data sets give the preview's format, its version and its bytes.
  constexpr unsigned kFirstOfPreview = 0x02c8, kLastOfPreview = 0x02ca;
  std::vector<Extent> previews;
  for (std::uint64_t at = 0; at + 5 <= records.size() && records[at] == kTagMarker;) {
    std::uint64_t header = 5;
    std::uint64_t size = number_at(records, at + 3, 2, Endian::big);
    if (size >= kLongForm) {
      // The field then gives the length of the length.
      header += size - kLongForm;
      if (header > 9 || at + header > records.size()) break;
      size = number_at(records, at + 5, header - 5, Endian::big);
    }
    size = std::min(header + size, records.size() - at);
    const unsigned name = number_at(records, at + 1, 2, Endian::big);
    if (name >= kFirstOfPreview && name <= kLastOfPreview) previews.push_back({at, size});
    at += size;
  }
  cut_out(records, previews);
}

void erase_previews_in_tag(std::uint16_t tag, std::span<std::uint8_t> value) {
  constexpr std::uint16_t kXmp = 700, kIptc = 33723, kPhotoshop = 34377;
  if (tag == kXmp) fill_extents(value, xmp::thumbnails_in(value), ' ');
  if (tag != kIptc && tag != kPhotoshop) return;
  ByteVector copy(value.begin(), value.end());
  if (tag == kIptc) erase_iptc_previews(copy);
  if (tag == kPhotoshop) erase_photoshop_previews(copy);
  copy.resize(value.size());
  std::ranges::copy(copy, value.begin());
}

void erase_previews_by_content(ByteVector& block) {
  std::size_t prefix = 0;
  if (has_at(block, 0, kExifPrefix)) prefix = kExifPrefix.size();
  if (has_at(block, 0, kPhotoshopPrefix)) prefix = kPhotoshopPrefix.size();
  ByteVector data(block.begin() + static_cast<std::ptrdiff_t>(prefix), block.end());
  if (has_at(data, 0, "8BIM")) {
    erase_photoshop_previews(data);
  } else if (has_at(data, 0, "\x1c")) {
    erase_iptc_previews(data);
  } else if (Exif(data).valid()) {
    erase_exif_previews(data);
  } else {
    erase_xmp_previews(data);
  }
  block.resize(prefix);
  append(block, data);
}

}  // namespace grayhound::io
