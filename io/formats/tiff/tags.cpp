#include "io/formats/tiff/tags.hpp"

namespace grayhound::io::tiff {

Metadata read_metadata(File& file, const Exif& stored) {
  Metadata metadata;
  const int orientation = file.field<std::uint16_t>(TIFFTAG_ORIENTATION);
  metadata.orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
  if (const auto unit = file.field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT); unit != RESUNIT_NONE) {
    const double per_inch = unit == RESUNIT_CENTIMETER ? 2.54 : 1;
    metadata.set_dpi(file.field<float>(TIFFTAG_XRESOLUTION) * per_inch,
                     file.field<float>(TIFFTAG_YRESOLUTION) * per_inch);
  }
  const auto block = [&](std::uint32_t tag) {
    std::uint32_t size = 0;
    std::uint8_t* data = nullptr;
    return TIFFGetField(file.get(), tag, &size, &data) == 1 ? Bytes(data, size) : Bytes();
  };
  append(metadata.xmp, block(TIFFTAG_XMLPACKET));
  metadata.set_profile(block(TIFFTAG_ICCPROFILE));
  metadata.exif = stored.extract();
  return metadata;
}

void find_unread_content(File& file, const Exif& stored, Bytes contents, bool first_page,
                         ImageInfo& info) {
  constexpr std::uint32_t kGeoScale = 33550, kGeoTies = 33922, kGeoKeys = 34735,
                          kPhotoshopLayers = 37724;
  std::uint16_t sub_images = 0;
  std::uint64_t* offsets = nullptr;
  const bool has_sub_images =
      TIFFGetField(file.get(), TIFFTAG_SUBIFD, &sub_images, &offsets) == 1 && sub_images > 0;
  const bool is_preview =
      (file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
  if (first_page && ((has_sub_images && is_preview) || has_at(contents, 8, "CR\2"))) {
    throw FileError(
        "this is a camera's raw file, of which only a preview could be read; develop it first");
  }
  // libtiff takes a picture whose palette it cannot read for gray.
  if (stored.number(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE &&
      !stored.value(TIFFTAG_COLORMAP).empty() &&
      file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE) {
    throw FileError("damaged TIFF: its ColorMap has the wrong size or type");
  }
  if (has_sub_images) info.loss = "its sub-images are left out";
  // ImageJ gives a very large stack one directory, and counts the frames in its description.
  const std::string_view description = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (info.pages == 1 && description.starts_with("ImageJ=") &&
      description.find("\nimages=") != std::string_view::npos &&
      description.find("\nimages=1\n") == std::string_view::npos) {
    info.loss = "only the first frame of its ImageJ stack is read";
  }
  for (int i = 0; i < TIFFGetTagListCount(file.get()); ++i) {
    const std::uint32_t tag = TIFFGetTagListEntry(file.get(), i);
    if (tag == kGeoScale || tag == kGeoTies || tag == kGeoKeys)
      info.loss = "its georeferencing is left out";
    if (tag == kPhotoshopLayers) info.loss = "its layers are left out";
  }
}

}  // namespace grayhound::io::tiff
