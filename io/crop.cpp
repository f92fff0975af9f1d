#include "io/crop.hpp"

#include <fmt/core.h>

#include "io/formats/tiff/fields.hpp"
#include "io/image/exif.hpp"
#include "io/image/xmp.hpp"

namespace grayhound::io {
namespace {

/// The value of an EXR attribute that holds a box, or nothing.
Bytes exr_window(const Metadata& metadata, std::string_view name) {
  constexpr std::size_t kBoxBytes = 16;
  for (const Annotation& part : metadata.annotations) {
    if (part.format == "EXR" && has_at(part.bytes, 0, std::string(name) + '\0'))
      return Bytes(part.bytes).last(std::min(kBoxBytes, part.bytes.size()));
  }
  return {};
}

void crop_annotations(bool has_steps, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  // Without these two attributes, the writer makes both windows those of the new picture.
  if (!std::ranges::equal(exr_window(metadata, "dataWindow"),
                          exr_window(metadata, "displayWindow")))
    info.lose(Loss::metadata, "its display window is left out");
  std::erase_if(metadata.annotations, [&](const Annotation& part) {
    using namespace std::string_view_literals;
    if (part.format == "EXR")
      return has_at(part.bytes, 0, "dataWindow\0"sv) || has_at(part.bytes, 0, "displayWindow\0"sv);
    // Extended XMP holds depth maps. PNG's chunks give offsets, canvases and a pixel's size.
    const bool is_stale = part.name == kExtendedXmp || part.name == "oFFs chunk" ||
                          part.name == "sTER chunk" || part.name == "caNv chunk" ||
                          part.name == "vpAg chunk" || (has_steps && part.name == "sCAL chunk");
    if (is_stale) info.lose(Loss::metadata, fmt::format("its {} is left out", part.name));
    return is_stale;
  });
  metadata.extended_xmp.clear();
}

}  // namespace

void crop_metadata(const Sampling& x, const Sampling& y, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  const double x_step = std::abs(x.step);
  const double y_step = std::abs(y.step);
  const bool has_steps = x_step != 1 || y_step != 1;
  if (metadata.dpi) metadata.dpi = {metadata.dpi->x / x_step, metadata.dpi->y / y_step};
  if (metadata.aspect) metadata.aspect = {metadata.aspect->x / x_step, metadata.aspect->y / y_step};
  const Exif exif(metadata.exif);
  if (exif.locates_subject())
    info.lose(Loss::metadata, "the subject's place in its EXIF is left out");
  metadata.exif = exif.cropped(x.count, y.count, has_steps);
  if (xmp::crop(metadata.xmp, x.count, y.count, has_steps))
    info.lose(Loss::metadata, "the regions, depth map or panorama in its XMP are left out");
  crop_annotations(has_steps, info);
  tiff::crop_fields(x, y, info);
}

}  // namespace grayhound::io
