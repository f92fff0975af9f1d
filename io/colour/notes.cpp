#include "io/colour/notes.hpp"

#include "io/colour/spaces.hpp"
#include "io/colour/to_srgb.hpp"

namespace grayhound::io {

void note_colour(const ImageInfo& stored, bool to_srgb, const Format& format, ImageInfo& gray) {
  if (is_hdr(stored.metadata.transfer)) {
    gray.lose(Loss::colour,
              format.keeps_transfer
                  ? "its HDR transfer curve is kept, and the gray is taken from the coded values"
                  : "its HDR transfer curve is not applied, so the gray may look flat");
  }
  if (!needs_conversion(stored)) return;
  if (!to_srgb)
    return gray.lose(Loss::colour,
                     "a colour profile other than sRGB is ignored; --icc converts through it");
  gray.metadata.transfer = Metadata{}.transfer;
  // A PNG's gamma describes the values before the conversion.
  std::erase_if(gray.metadata.annotations, [](const Annotation& part) {
    return part.format == kPng.name && has_at(part.bytes, 4, "gAMA");
  });
}

}  // namespace grayhound::io
