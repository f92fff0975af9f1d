#pragma once

#include "core/framing.hpp"
#include "io/image/image.hpp"

namespace grayhound::io {

/// Says where the rows or the columns of a new picture lie among the stored ones.
struct Sampling {
  double first;  ///< This is the place of the first pixel's centre, as an index.
  double step;
  std::uint64_t count;

  static Sampling of(const Indices& indices) {
    return {static_cast<double>(indices.first), static_cast<double>(indices.step), indices.count};
  }
  static Sampling of(const FrameAxis& axis) {
    const double step = static_cast<double>(axis.size) / axis.resized;
    const double centre = static_cast<double>(axis.start) - axis.padding_before + 0.5;
    return {axis.first + centre * step - 0.5, step, axis.padded()};
  }
};

/// Makes the metadata of a page true of a part of it, which may have been resized. What cannot be
/// corrected becomes a loss.
///
/// Makers' notes and Photoshop's resources stay unchanged, so their focus points and paths refer to
/// the old picture.
void crop_metadata(const Sampling& x, const Sampling& y, ImageInfo& info);

}  // namespace grayhound::io
