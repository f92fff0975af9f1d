#include "io/format.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/formats/tiff/parts.hpp"

namespace grayhound::io {
namespace {

Match recognise(Bytes head) {
  using namespace std::string_view_literals;
  for (const std::string_view signature :
       {"II*\0"sv, "MM\0*"sv, "II+\0\x08\0"sv, "MM\0+\0\x08"sv}) {
    if (has_at(head, 0, signature)) return Match::likely;
  }
  return Match::no;
}

}  // namespace

extern const Format kTiff{
    .name = "TIFF",
    .extensions = "tif tiff",
    .recognise = recognise,
    .read = tiff::read,
    .index = tiff::read_index,
    .suits_gpu = tiff::suits_gpu,
    .reads_pages = true,
    .write = tiff::write,
    .holds_u8 = true,
    .holds_u16 = true,
    .holds_f32 = true,
    .alpha = AlphaSupport::by_default,
    .keeps_pages = true,
    .keeps_dpi = true,
    .keeps_aspect = true,
    .keeps_exif_and_xmp = true,
    .keeps_profile = true,
    .keeps_nodata = true,
    .correct_metadata = tiff::correct_fields,
};

}  // namespace grayhound::io
