#include "io/formats/jpeg/jpeg.hpp"

#include "io/format.hpp"
#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/index.hpp"
#include "io/formats/jpeg/reader.hpp"
#include "io/formats/jpeg/writer.hpp"

namespace grayhound::io {
namespace {

Match recognise(Bytes head) {
  if (!has_at(head, 0, jpeg::kStart)) return Match::no;
  if (has_at(head, 6, "JFIF") || has_at(head, 6, "Exif")) return Match::certain;
  return head.size() < 4 || head[3] >= 0xc0 ? Match::likely : Match::no;
}

}  // namespace

extern const Format kJpeg{
    .name = "JPEG",
    .extensions = "jpg jpeg jpe jfif",
    .recognise = recognise,
    .read = jpeg::open_reader,
    .index = [](Input& input, std::uint8_t* data,
                const ReadOptions&) { return jpeg::read_index(input.contents(), data); },
    .write = jpeg::open_writer,
    .holds_u8 = true,
    .keeps_dpi = true,
    .keeps_aspect = true,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
};

Quality jpeg::quality_of(Bytes header) try {
  return Decompressor(header).quality();
} catch (const FileError&) {
  return {.kind = Quality::lossy};
}

}  // namespace grayhound::io
