#include "io/formats/tiff/mask.hpp"

namespace grayhound::io::tiff {

void MaskBand::open(std::optional<std::uint64_t> offset, ImageInfo& page) {
  info_ = {};
  rows_.open(offset ? Ifd(view_, *offset) : Ifd::first_of(view_), true, info_);
  if (info_.width != page.width || info_.height != page.height || size_of(info_.type) != 1 ||
      !rows_.pixels().is_direct()) {
    throw FileError(
        "its mask has another size than the image, or more than 8 bits; --stored ignores a mask");
  }
  page.held_bytes += info_.held_bytes;
}

const std::uint8_t* MaskBand::next() {
  const auto* row = reinterpret_cast<const std::uint8_t*>(rows_.next());
  if (row == nullptr || info_.channels == 1) return row;
  first_band_.resize(info_.width);
  for (std::uint8_t& first : first_band_) {
    first = *row;
    const auto differs = [&](std::uint8_t other) { return (other == 0) != (first == 0); };
    if (std::any_of(row, row + info_.channels, differs))
      throw FileError(
          "its bands have different masks, which is not supported; --stored ignores them");
    row += info_.channels;
  }
  return first_band_.data();
}

}  // namespace grayhound::io::tiff
