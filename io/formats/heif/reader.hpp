#pragma once

#include "io/formats/heif/canvas.hpp"
#include "io/formats/heif/derivation.hpp"
#include "io/formats/heif/sequence.hpp"
#include "io/read_options.hpp"

// Reads HEIC and AVIF, which differ only in their codec. The Container lists the file's items, and
// derive() turns the primary one into a Layout of coded tiles. A Coding decodes each tile in its
// module, and the Canvas converts it to gray or RGB in its place.
//
// libheif would do all this, but Debian 12 has version 1.15. That refuses the photos of iPhones
// since iOS 18, whose auxiliary images belong both to the picture and to its 'tmap' item ("Too many
// auxiliary image references"). It reads them from version 1.18 on.
namespace grayhound::io::heif {

class Reader final : public ImageReader {
 public:
  Reader(Input& input, const ReadOptions& options);

  void start() override;
  std::size_t read(std::byte* to, std::size_t pixels) override;

 private:
  Bytes file_;
  Container container_;
  /// Set if the picture is the first frame of an animation.
  std::optional<Sequence> sequence_;
  Derivation image_;
  int bits_ = 8;
  int alpha_bits_ = 8;
  std::optional<Canvas> canvas_;
};

}  // namespace grayhound::io::heif
