#include "io/left_out.hpp"

#include <fmt/core.h>

#include "io/formats/jpeg/segment_previews.hpp"
#include "io/formats/jpeg/segments.hpp"
#include "io/formats/tiff/fields.hpp"
#include "io/image/embedded.hpp"
#include "io/image/exif.hpp"
#include "io/image/maker_note.hpp"
#include "io/image/previews.hpp"
#include "io/image/xmp.hpp"

namespace grayhound::io {

void erase_previews(ImageInfo& gray) {
  Metadata& metadata = gray.metadata;
  erase_exif_previews(metadata.exif);
  erase_xmp_previews(metadata.xmp);
  // Spaces keep the size of extended XMP, and so the offsets in its segments.
  fill_extents(metadata.extended_xmp, xmp::thumbnails_in(metadata.extended_xmp), ' ');
  for (ByteVector* const packet : {&metadata.xmp, &metadata.extended_xmp}) {
    const std::vector<Extent> pictures = xmp::second_pictures_in(*packet);
    if (!pictures.empty()) gray.lose(Loss::metadata, "the second picture in its XMP is left out");
    fill_extents(*packet, pictures, ' ');
  }
  jpeg::erase_segment_previews(metadata);
  for (Field& field : metadata.tiff_fields) erase_previews_in_tag(field.tag, field.value);
  const auto has_picture = [](const Field& field) {
    return !colour_pictures_in(field.value).empty();
  };
  if (std::erase_if(metadata.tiff_fields, has_picture) > 0)
    gray.lose(Loss::metadata, "a tag that holds a colour picture is left out");
}

void fit_metadata(const Format& format, Metadata& metadata) {
  if (&format == &kJpeg || metadata.extended_xmp.empty()) return;
  if (auto whole = xmp::merged(metadata.xmp, metadata.extended_xmp)) {
    metadata.xmp = std::move(*whole);
    std::erase_if(metadata.annotations,
                  [](const Annotation& part) { return part.name == kExtendedXmp; });
  }
}

std::vector<std::string> left_out_by(const Format& format, const Metadata& metadata) {
  std::vector<std::string> sentences;
  const auto leave_out = [&](bool holds, const std::string& part) {
    if (holds && !part.empty()) sentences.push_back("its " + part + " is left out");
  };
  leave_out(!metadata.exif.empty() && !format.keeps_exif_and_xmp, "EXIF");
  leave_out(!metadata.xmp.empty() && !format.keeps_exif_and_xmp, "XMP");
  leave_out(!metadata.gray_profile.empty() && !format.keeps_profile, "gray profile");

  Metadata in_exif;
  if (format.keeps_exif_and_xmp) read_resolution(Exif(metadata.exif).main(), in_exif);
  leave_out(metadata.dpi && !format.keeps_dpi && !in_exif.dpi, "resolution");
  leave_out(metadata.aspect && !format.keeps_aspect && !in_exif.aspect, "pixel aspect ratio");

  for (const Annotation& annotation : metadata.annotations)
    leave_out(annotation.format != format.name, annotation.name);
  leave_out(&format == &kTiff && !MakerNote(Exif(metadata.exif).main()).can_move(), "maker's note");
  if (&format != &kTiff) {
    for (const Field& field : metadata.tiff_fields)
      leave_out(true, tiff::name_of_field(field, metadata));
  }
  if (&format == &kJpeg && !jpeg::fits_header(metadata))
    sentences.emplace_back("EXIF or XMP past JPEG's limit of 64 KiB is left out");
  return sentences;
}

void note_kept_bits(const ImageInfo& stored, const Format& format, ImageInfo& gray) {
  if (gray.type != DType::u16 || format.u16_bits == 16) return;
  const std::uint64_t span = stored.coding && stored.coding->stretches ? stored.coding->span : 0;
  const auto bits = static_cast<int>(span != 0 ? std::bit_width(span) : 8 * size_of(stored.type));
  if (bits > format.u16_bits)
    gray.lose(Loss::depth, fmt::format("{} keeps {} of the 16 bits", format.name, format.u16_bits));
}

}  // namespace grayhound::io
