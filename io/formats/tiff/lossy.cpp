#include "io/formats/tiff/lossy.hpp"

#include <tiff.h>

#include "io/format.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::io::tiff {
namespace {

ByteVector start_of_first_piece(const FileView& file, const Ifd& ifd) {
  constexpr std::uint64_t kHeaderBytes = std::uint64_t{64} << 10U;
  const bool tiled = ifd.find(TIFFTAG_TILEOFFSETS) != nullptr;
  auto offsets = ifd.integers(tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS);
  std::erase(offsets, 0);  // Those pieces are sparse.
  if (offsets.empty() || offsets[0] >= file.size()) return {};
  ByteVector room;
  const Bytes start = file.look(offsets[0], std::min(kHeaderBytes, file.size() - offsets[0]), room);
  return {start.begin(), start.end()};
}

}  // namespace

Quality quality_of(const FileView& file, const Ifd& ifd) {
  const std::uint64_t compression = ifd.integer(TIFFTAG_COMPRESSION).value_or(COMPRESSION_NONE);
  if (compression == COMPRESSION_WEBP && has_at(start_of_first_piece(file, ifd), 12, "VP8 "))
    return {.kind = Quality::lossy};
  if (compression != COMPRESSION_JPEG && compression != COMPRESSION_OJPEG) return {};
  // The pieces may share their tables, which then lie between a start and an end marker of their
  // own.
  ByteVector header = start_of_first_piece(file, ifd);
  const Bytes tables = ifd.value(TIFFTAG_JPEGTABLES);
  if (tables.size() > 4 && header.size() > 2)
    header.insert(header.begin() + 2, tables.begin() + 2, tables.end() - 2);
  return jpeg::quality_of(header);
}

ByteVector encode_jpeg_piece(const ImageInfo& page, Bytes rows, std::uint64_t left,
                             std::uint64_t width, std::uint64_t height) {
  ByteVector stream;
  Output output("", {.memory = &stream});
  const auto writer = kJpeg.write(output, {.quality = page.quality.level});
  writer->start({.width = width, .height = height, .quality = page.quality});
  ByteVector row(width);
  for (std::uint64_t y = 0; y < height; ++y) {
    if (y * page.width < rows.size()) {
      const Bytes part = rows.subspan(y * page.width + left, std::min(width, page.width - left));
      std::fill(std::ranges::copy(part, row.begin()).out, row.end(), part.back());
    }
    writer->write(reinterpret_cast<const std::byte*>(row.data()), width);
  }
  writer->finish();
  output.commit();
  return stream;
}

}  // namespace grayhound::io::tiff
