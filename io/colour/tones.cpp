#include "io/colour/tones.hpp"

#include "io/colour/spaces.hpp"
#include "io/colour/to_srgb.hpp"
#include "io/image/picture.hpp"

namespace grayhound::io {

Tones::Tones(const ImageInfo& stored, const Format& source_format, const Format& format,
             DType /*type*/, const ToneOptions& options)
    : is_settled_(is_hdr(stored.metadata.transfer) || source_format.name == "HDR"),
      converts_colours_(ToSrgb::applies(stored, {.to_srgb = options.to_srgb})) {
  if (is_hdr(stored.metadata.transfer)) {
    note_ = format.keeps_transfer
                ? "its HDR transfer curve is kept, and the gray is taken from the coded values"
                : "its HDR transfer curve is not applied, so the gray may look flat";
  } else if (needs_conversion(stored) && !converts_colours_) {
    note_ = "a colour profile other than sRGB is ignored; --icc converts through it";
  }
}

void Tones::describe(ImageInfo& gray) const {
  if (!note_.empty()) gray.lose(Loss::colour, note_);
  if (!converts_colours_) return;
  gray.metadata.transfer = Metadata{}.transfer;
  // A PNG's gamma describes the values before the conversion.
  std::erase_if(gray.metadata.annotations, [](const Annotation& part) {
    return part.format == kPng.name && has_at(part.bytes, 4, "gAMA");
  });
}

void Tones::start(const ImageInfo& stored) {
  if (converts_colours_) srgb_ = std::make_shared<ToSrgb>(stored);
}

const std::byte* Tones::picture(const Samples& stored, const std::byte* from, std::size_t pixels,
                                Buffer& scratch) const {
  return srgb_ ? srgb_->picture(from, pixels, scratch) : to_picture(stored, from, pixels, scratch);
}

const std::byte* Tones::gray(const std::byte* from, std::size_t /*pixels*/, int /*channels*/,
                             Buffer& /*scratch*/) const {
  return from;
}

}  // namespace grayhound::io
