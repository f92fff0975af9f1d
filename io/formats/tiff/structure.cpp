#include "io/formats/tiff/structure.hpp"

#include <tiff.h>

#include <set>

#include "io/formats/tiff/description.hpp"
#include "io/image/exif.hpp"
#include "io/trailer.hpp"

namespace grayhound::io::tiff {
namespace {

/// MetaMorph's UIC2 tag has six words for each plane, and gives the planes as its count.
constexpr std::uint16_t kUic2 = 33629;

enum class Role : std::uint8_t { page, reduced, mask };

Role role_of(const Ifd& ifd) {
  const std::uint64_t flags = ifd.integer(TIFFTAG_SUBFILETYPE).value_or(0);
  if ((flags & FILETYPE_REDUCEDIMAGE) != 0) return Role::reduced;
  if ((flags & FILETYPE_MASK) != 0 || ifd.integer(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MASK)
    return Role::mask;
  return ifd.integer(TIFFTAG_OSUBFILETYPE) == OFILETYPE_REDUCEDIMAGE ? Role::reduced : Role::page;
}

/// Takes the IFD for the mask of the latest page if it fits that.
bool take_mask(const FileView& file, const Ifd& ifd, Structure& structure) {
  if (structure.ifds.empty() || role_of(ifd) != Role::mask) return false;
  const Ifd page(file, structure.ifds.back());
  return ifd.integer(TIFFTAG_IMAGEWIDTH) == page.integer(TIFFTAG_IMAGEWIDTH) &&
         ifd.integer(TIFFTAG_IMAGELENGTH) == page.integer(TIFFTAG_IMAGELENGTH) &&
         structure.masks.emplace(page.offset(), ifd.offset()).second;
}

std::vector<Ifd> sub_ifds_of(const FileView& file, const Ifd& ifd) {
  constexpr std::size_t kMostSubIfds = 60;
  std::vector<Ifd> children;
  for (const std::uint64_t offset : ifd.integers(TIFFTAG_SUBIFD)) {
    if (children.size() < kMostSubIfds) children.emplace_back(file, offset);
  }
  return children;
}

void choose_pages(const FileView& file, std::uint64_t count, Structure& structure,
                  ImageInfo& found) {
  const Ifd first = Ifd::first_of(file);
  // Aperio's slides do not flag their overviews.
  const bool slide = first.text(TIFFTAG_IMAGEDESCRIPTION).starts_with("Aperio");
  std::vector<std::pair<Role, std::uint64_t>> images;
  std::set<std::uint64_t> parents;
  for (Ifd ifd = first; images.size() < count && !ifd.table().empty(); ifd = {file, ifd.next()}) {
    const bool smaller = ifd.integer(TIFFTAG_IMAGEWIDTH) < first.integer(TIFFTAG_IMAGEWIDTH);
    images.emplace_back(slide && smaller ? Role::reduced : role_of(ifd), ifd.offset());
    if (ifd.find(TIFFTAG_SUBIFD) != nullptr) parents.insert(ifd.offset());
  }
  if (images.empty()) throw_truncated();
  // A file of nothing but overviews, or nothing but masks, has those for its pages.
  const Role best = std::ranges::min(images).first;
  for (const auto& [role, offset] : images) {
    if (role == best) {
      structure.ifds.push_back(offset);
      if (!parents.contains(offset)) continue;
      for (const Ifd& child : sub_ifds_of(file, {file, offset})) take_mask(file, child, structure);
    } else if (!take_mask(file, {file, offset}, structure)) {
      found.lose(Loss::content, role == Role::mask ? "its masks are left out"
                                                   : "its overviews and thumbnails are left out");
    }
  }
}

/// tifffile puts a copy of an IFD's values behind it, even where the IFD shares those of another.
void add_copied_values(const FileView& file, const Ifd& ifd, std::vector<Extent>& extents) {
  if (ifd.link().empty()) return;
  std::uint64_t at = ifd.offset() + ifd.table().size() + ifd.link().size();
  for (const Ifd::Entry& entry : ifd.entries()) {
    const std::size_t size = entry.value.size();
    if (size <= ifd.link().size() || !file.has_at(at, as_text(entry.value))) continue;
    extents.push_back({at, size});
    at += size + size % 2;
  }
}

/// The place of an IFD's pixels, if they are uncompressed strips that follow each other.
std::optional<Extent> contiguous_pixels(const Ifd& ifd) {
  std::vector<Extent> strips;
  add_pixel_extents(ifd, strips);
  if (strips.empty() || strips[0].begin == 0 || ifd.find(TIFFTAG_TILEOFFSETS) != nullptr ||
      ifd.integer(TIFFTAG_COMPRESSION).value_or(COMPRESSION_NONE) != COMPRESSION_NONE ||
      ifd.integer(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR ||
      ifd.integer(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB)
    return std::nullopt;
  for (std::size_t i = 1; i < strips.size(); ++i) {
    if (strips[i].begin != strips[i - 1].begin + strips[i - 1].size) return std::nullopt;
  }
  // From the sizes, because some writers give the last strip the length of the whole stack.
  const std::vector<std::uint64_t> bits = ifd.integers(TIFFTAG_BITSPERSAMPLE);
  if (bits.empty() || bits[0] % 8 != 0) return std::nullopt;
  std::uint64_t size = bits[0] / 8;
  for (const int tag : {TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, TIFFTAG_SAMPLESPERPIXEL})
    size = checked_product(size, ifd.integer(tag).value_or(1));
  return size > 0 ? std::optional(Extent{strips[0].begin, size}) : std::nullopt;
}

void find_planes(const FileView& file, Structure& structure, ImageInfo& found) {
  const Ifd ifd(file, structure.ifds[0]);
  const Bytes uic2 = ifd.value(kUic2);
  const std::uint64_t planes = uic2.empty() ? planes_described(ifd) : uic2.size() / 8;
  if (planes <= 1) return;
  const auto first = contiguous_pixels(ifd);
  std::vector<Extent> tags;
  add_tag_extents(ifd, tags);
  std::uint64_t room = first && first->begin < file.size() ? file.size() - first->begin : 0;
  for (const Extent& tag : tags) {
    if (first && tag.begin > first->begin) room = std::min(room, tag.begin - first->begin);
  }
  // An editor that saves one plane of a stack may keep the description of them all.
  if (!first || room / first->size < 2) {
    found.lose(Loss::samples, "it is described as a stack, but only its first plane can be read");
    return;
  }
  if (room / first->size < planes) throw_truncated();
  structure.planes = planes;
  structure.plane_bytes = first->size;
}

/// Everything that the header and the IFDs point at.
std::vector<Extent> extents_of(const FileView& file, std::uint64_t count,
                               const Structure& structure) {
  Ifd ifd = Ifd::first_of(file);
  std::vector<Extent> extents{{0, ifd.is_big() ? 16U : 8U}};
  if (const auto first = contiguous_pixels({file, structure.ifds[0]}))
    extents.push_back({first->begin, first->size * structure.planes});
  // IFDs may share their strips, so a small file could list a vast number.
  for (std::uint64_t i = 0; i < count && extents.size() < file.size(); ++i) {
    const Ifd exif = ifd.child(Exif::kExifIfd);
    std::vector<Ifd> family{ifd, exif, exif.child(Exif::kInteroperabilityIfd),
                            ifd.child(Exif::kGpsIfd)};
    std::ranges::move(sub_ifds_of(file, ifd), std::back_inserter(family));
    for (const Ifd& member : family) {
      add_tag_extents(member, extents);
      add_copied_values(file, member, extents);
      add_pixel_extents(member, extents);
    }
    ifd = {file, ifd.next()};
  }
  std::erase(extents, Extent{0, 0});  // Those are sparse strips and tiles.
  std::ranges::sort(extents);
  return extents;
}

/// An editor that changes a tag appends a new IFD, and leaves the old one with nothing pointing at
/// it. Such an IFD begins a gap, and lists no pixels of its own.
void add_replaced_ifds(const FileView& file, std::vector<Extent>& extents) {
  constexpr std::size_t kMostGaps = 1024;
  const auto is_pixel_data = [&](const Extent& piece) {
    return piece.size == 0 || std::ranges::binary_search(extents, piece);
  };
  std::vector<Extent> replaced;
  std::uint64_t end = 0;
  std::size_t gaps = 0;
  for (const auto& [begin, size] : extents) {
    for (end += end % 2; end < begin && gaps < kMostGaps; end += end % 2) {
      ++gaps;
      const Ifd ifd(file, end);
      // Other bytes can pass for a long table, which may then take in the entries of a real one.
      if (ifd.table().size() > begin - end) break;
      if (!ifd.integer(TIFFTAG_IMAGEWIDTH) || !ifd.integer(TIFFTAG_IMAGELENGTH)) break;
      std::vector<Extent> parts;
      add_pixel_extents(ifd, parts);
      if (!std::ranges::all_of(parts, is_pixel_data)) break;
      parts.clear();
      add_tag_extents(ifd, parts);
      std::ranges::sort(parts);
      for (const Extent& part : parts) {
        if (part.begin <= end + 1) end = std::max(end, part.begin + part.size);
        replaced.push_back(part);
      }
    }
    end = std::max(end, std::min(begin, file.size()) + std::min(size, file.size()));
  }
  extents.insert(extents.end(), replaced.begin(), replaced.end());
  std::ranges::sort(extents);
}

/// Pillow appends each page as a whole file, and so leaves a header before it.
bool holds_data(const FileView& file, std::uint64_t header, std::uint64_t begin,
                std::uint64_t end) {
  ByteVector room;
  const bool ends_with_header =
      end - begin >= header && file.has_at(end - header, as_text(file.look(0, 4, room)));
  return !data_between(file, begin, ends_with_header ? end - header : end).empty();
}

void find_unaccounted_bytes(const FileView& file, const std::vector<Extent>& extents,
                            ImageInfo& found) {
  // Values begin on even offsets. GDAL describes its layout after the header, and then puts four
  // bytes on each side of a tile.
  const std::uint64_t header = extents[0].size;
  const bool gdal = file.has_at(header, "GDAL_STRUCTURAL_METADATA_SIZE=");
  const std::uint64_t slack = gdal ? 8 : 1;
  std::uint64_t end = 0;
  bool open_ended = false;
  for (const auto& [begin, size] : extents) {
    if (begin >= file.size()) break;
    if (begin > end + slack && !open_ended && holds_data(file, header, end, begin))
      found.lose(Loss::content, "the bytes that none of its tags accounts for are left out");
    end = std::max(end, begin + std::min(size, file.size() - begin));
    // Some writers leave out the lengths of strips.
    open_ended = size == 0 || (gdal && end == header);
  }
  const bool ends_with_tile = gdal && file.size() - end <= slack;
  if (!open_ended && !ends_with_tile)
    lose_trailer(data_between(file, end + (gdal ? 4 : 0), file.size()), found);
}

}  // namespace

Structure read_structure(const FileView& file, std::uint64_t ifds, bool takes_inventory) {
  const Ifd first = Ifd::first_of(file);
  if ((role_of(first) == Role::reduced && !first.value(TIFFTAG_SUBIFD).empty()) ||
      file.has_at(8, "CR\2")) {
    throw FileError(
        "this is a camera's raw file, of which only a preview could be read; develop it first");
  }
  Structure structure;
  ImageInfo found;
  choose_pages(file, ifds, structure, found);
  if (structure.ifds.size() == 1) find_planes(file, structure, found);
  if (takes_inventory) {
    std::vector<Extent> extents = extents_of(file, ifds, structure);
    add_replaced_ifds(file, extents);
    find_unaccounted_bytes(file, extents, found);
  }
  structure.losses = std::move(found.losses);
  return structure;
}

}  // namespace grayhound::io::tiff
