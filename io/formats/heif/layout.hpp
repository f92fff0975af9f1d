#pragma once

#include "io/formats/heif/container.hpp"
#include "io/modules/photo_interface.hpp"

namespace grayhound::io::heif {

struct Rectangle {
  std::uint64_t left = 0, top = 0, width = 0, height = 0;
};

/// Any run of rotations and mirrors. The axes are reversed first, and then swapped.
struct Turn {
  bool x_reversed = false, y_reversed = false, transposed = false;

  [[nodiscard]] Turn then(Turn next) const;
  [[nodiscard]] Turn inverse() const;
  [[nodiscard]] Size of(Size size) const;
  /// Where a part of an image of the size `whole` lies after the turn.
  [[nodiscard]] Rectangle of(Rectangle part, Size whole) const;
  /// As in EXIF.
  [[nodiscard]] int orientation() const;
};

/// A coded image, and the part that it has in a layout.
struct Tile {
  const Item* item;
  Size coded;
  /// The part of the coded image that is shown.
  Rectangle source;
  /// What turns `source` into `target`.
  Turn turn;
  Rectangle target;
  /// The container's code points, which overrule those in the coded image.
  std::optional<module::Cicp> cicp;
};

/// An image as the places of its tiles. Its crops and turns move the tiles and no pixels, so each
/// pixel is painted once however the image is derived.
struct Layout {
  Size size;
  std::vector<Tile> tiles;
  /// The turn that shows the layout upright. It is kept apart so that most files need no turning
  /// here, and are turned later as gray pixels.
  Turn turn;

  [[nodiscard]] Size upright_size() const { return turn.of(size); }
  /// Follows crops, rotations and mirrors in their order.
  void transform(std::span<const IsoBox> transforms);
  /// Moves the tiles so that the same image is shown by another turn.
  void store_for(Turn wanted);
  /// Keeps only a part, and drops the tiles outside it.
  void crop(const Rectangle& part);
};

}  // namespace grayhound::io::heif
