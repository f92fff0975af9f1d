// The one description of what a reader gives. Each item has one or more bands of one type. The
// packings say which numbers are missing and what the others stand for. For an image, the coding
// says how the bands make a picture, which io/image/picture.hpp then makes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/depth.hpp"
#include "core/packing.hpp"

namespace grayhound::io {

struct SampleCoding {
  /// This is what the first bands are.
  enum class Model : std::uint8_t { gray, inverted_gray, rgb, cmyk };

  Model model = Model::gray;
  int alpha = 0;  ///< This is its band, or 0 if there is none.
  bool premultiplied = false;
  /// The greatest integer less the least, where that is less than the type allows. Else 0.
  std::uint64_t span = 0;
  /// Whether a picture stretches that span over its whole range, and takes wide integers to 0..1.
  bool stretches = true;
  /// Why the bands make no picture, if they do not. They can still be counted.
  std::string refusal;
  /// A pixel whose alpha is 0 is missing, in every band but that one.
  bool alpha_is_mask = false;
  /// How the file wants its values to be shown.
  std::optional<DisplayWindow> window;

  [[nodiscard]] int colour_bands() const {
    return model == Model::cmyk ? 4 : model == Model::rgb ? 3 : 1;
  }
  [[nodiscard]] int used_bands() const { return colour_bands() + (alpha != 0 ? 1 : 0); }
};

struct Samples {
  int channels = 1;
  DType type = DType::u8;
  /// Without a coding, an item is a picture's pixel: gray, gray and alpha, RGB, or RGB and alpha,
  /// with straight alpha.
  std::optional<SampleCoding> coding;
  bool bgr = false;
  /// This is empty, or has one packing for each band.
  std::vector<Packing> packings;
  /// The last channel is no band, but the file's mask. A pixel is missing where the mask is 0.
  bool has_mask = false;

  [[nodiscard]] int bands() const { return has_mask ? channels - 1 : channels; }
  [[nodiscard]] bool is_scaled() const {
    return std::ranges::any_of(packings, &Packing::is_scaled);
  }
  /// Whether a picture has alpha.
  [[nodiscard]] bool has_alpha() const { return bands() % 2 == 0; }
  [[nodiscard]] std::size_t pixel_bytes() const { return size_of(type) * channels; }
};

}  // namespace grayhound::io
