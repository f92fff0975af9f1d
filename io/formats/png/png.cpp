#include "io/format.hpp"
#include "io/formats/png/parts.hpp"

namespace grayhound::io {

extern const Format kPng{
    .name = "PNG",
    .extensions = "png apng",
    .recognise =
        [](Bytes head) { return has_at(head, 0, png::kSignature) ? Match::certain : Match::no; },
    .read =
        [](Input& input, const ReadOptions& options) {
          const FileView file(input);
          const png::Header header = png::read_header(file, options.stored);
          if (header.hides_default_image() || (header.info.pages > 1 && !header.cgbi))
            return png::read_animation(input.contents(), header, options);
          return png::read_still(file, header);
        },
    // One bit a pixel, and deflate gives at most 258 bytes for two bits.
    .most_pixels_per_byte = 8 * 1032,
    .index = png::read_index,
    .suits_gpu = png::suits_gpu,
    .reads_pages = true,
    .write = png::write,
    .holds_u8 = true,
    .holds_u16 = true,
    .alpha = AlphaSupport::by_default,
    .keeps_dpi = true,
    .keeps_aspect = true,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
};

}  // namespace grayhound::io
