#pragma once

#include "io/formats/heif/canvas.hpp"
#include "io/formats/heif/container.hpp"

namespace grayhound::io::heif {

/// An image item that is coded with HEVC, whole or as a grid of tiles. The constructor reads only
/// the container.
class HevcImage {
 public:
  HevcImage(const Container& file, const Item& image);

  /// Decodes the tiles on all idle threads. An alpha image gives its luma as it is coded.
  void paint(const Canvas& canvas, bool as_alpha) const;
  /// What the decoders hold beside the canvas.
  [[nodiscard]] std::uint64_t held_bytes() const;

  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::uint32_t tile_width = 0;
  std::uint32_t tile_height = 0;
  int bits = 8;
  bool is_gray = false;
  Bytes profile;
  /// The container's code points, which overrule those in the coded pictures.
  std::optional<module::Cicp> cicp;

 private:
  void read_grid(const Container& file, const Item& grid);
  void read_colours(const Item& item);

  std::vector<const Item*> tiles_;
  std::uint64_t columns_ = 1;
};

}  // namespace grayhound::io::heif
