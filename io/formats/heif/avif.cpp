#include "io/format.hpp"
#include "io/formats/heif/reader.hpp"
#include "io/modules/photo.hpp"

namespace grayhound::io {
namespace {

constexpr int kDefaultQuality = 90;

}  // namespace

extern const Format kAvif{
    .name = "AVIF",
    .extensions = "avif avifs",
    .recognise =
        [](Bytes head) {
          return heif::has_brand(head, {"avif", "avis"}) ? Match::certain : Match::no;
        },
    .read = make_reader<heif::Reader>,
    .write =
        [](Output& output, const WriteOptions& options) {
          return module::write_photo(module::Library::avif, output,
                                     options.quality.value_or(kDefaultQuality));
        },
    .holds_u8 = true,
    .holds_u16 = true,
    .u16_bits = 12,
    .alpha = AlphaSupport::by_default,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
    .keeps_transfer = true,
    .held_bytes_per_pixel = 40,
};

}  // namespace grayhound::io
