#pragma once

#include <cstdint>
#include <string>

namespace grayhound::io {

/// What a file says that its stored samples mean. See picture.hpp for what is made of them.
struct SampleCoding {
  /// Of the first bands.
  enum class Model : std::uint8_t { gray, inverted_gray, rgb, cmyk };

  Model model = Model::gray;
  int alpha = 0;  ///< Its band, or 0 for none.
  bool premultiplied = false;
  /// The greatest integer less the least, where that is less than the type allows. Else 0.
  std::uint64_t span = 0;
  /// Whether a picture stretches that span over its whole range, and takes wide integers to 0..1.
  bool stretches = true;
  /// Why the bands make no picture, if they do not. They can still be counted.
  std::string refusal;

  [[nodiscard]] int colour_bands() const {
    return model == Model::cmyk ? 4 : model == Model::rgb ? 3 : 1;
  }
  [[nodiscard]] int used_bands() const { return colour_bands() + (alpha != 0 ? 1 : 0); }
};

}  // namespace grayhound::io
