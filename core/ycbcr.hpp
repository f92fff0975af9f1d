#pragma once

#include <cstdint>

#include "core/luma.hpp"

// From a JPEG's decoded planes to RGB, with libjpeg-turbo's results to the bit.
namespace grayhound {

struct JpegLayout {
  int width = 0;
  int height = 0;
  bool colour = true;       ///< Otherwise Y is the only plane.
  bool half_width = false;  ///< Of the chroma planes.
  bool half_height = false;

  [[nodiscard]] std::size_t pixels() const { return static_cast<std::size_t>(width) * height; }
  [[nodiscard]] GRAYHOUND_SHARED int chroma_width() const {
    return half_width ? (width + 1) / 2 : width;
  }
  [[nodiscard]] GRAYHOUND_SHARED int chroma_height() const {
    return half_height ? (height + 1) / 2 : height;
  }
};

struct Plane {
  const std::uint8_t* data;
  int pitch;

  [[nodiscard]] GRAYHOUND_SHARED int at(int x, int y) const {
    return data[std::int64_t{y} * pitch + x];
  }
};

GRAYHOUND_SHARED int clamp_to(int value, int most) {
  return value < 0 ? 0 : value > most ? most : value;
}

/// The chroma under pixel (x, y): three parts of the nearest sample to one of the next, in each
/// halved direction. The rounding alternates, so that it has no bias.
GRAYHOUND_SHARED int upsampled(Plane plane, const JpegLayout& layout, int x, int y) {
  const int near_x = layout.half_width ? x / 2 : x;
  const int near_y = layout.half_height ? y / 2 : y;
  const int nearest = plane.at(near_x, near_y);
  // libjpeg only repeats the samples of planes this narrow.
  if (layout.half_width ? layout.chroma_width() <= 2 : !layout.half_height) return nearest;
  const int far_x = clamp_to(near_x + 2 * (x & 1) - 1, layout.chroma_width() - 1);
  const int far_y = clamp_to(near_y + 2 * (y & 1) - 1, layout.chroma_height() - 1);
  if (!layout.half_height) return (3 * nearest + plane.at(far_x, near_y) + 1 + (x & 1)) >> 2;
  const int near_column = 3 * nearest + plane.at(near_x, far_y);
  if (!layout.half_width) return (near_column + 1 + (y & 1)) >> 2;
  const int far_column = 3 * plane.at(far_x, near_y) + plane.at(far_x, far_y);
  return (3 * near_column + far_column + 8 - (x & 1)) >> 4;
}

struct JpegPixel {
  std::uint8_t rgb[3];
  std::uint8_t gray;
};

/// JFIF's conversion in 16-bit fixed point, and then our gray.
template <Formula F>
GRAYHOUND_SHARED JpegPixel jpeg_pixel(const JpegLayout& layout, Plane y_plane, Plane cb_plane,
                                      Plane cr_plane, int x, int y, const Weights& weights,
                                      const std::uint32_t* table) {
  const auto stored = static_cast<std::uint8_t>(y_plane.at(x, y));
  if (!layout.colour) return {{stored, stored, stored}, stored};
  const int cb = upsampled(cb_plane, layout, x, y) - 128;
  const int cr = upsampled(cr_plane, layout, x, y) - 128;
  const auto shifted = [&](int offset) {
    return static_cast<std::uint8_t>(clamp_to(stored + ((offset + 32768) >> 16), 255));
  };
  const std::uint8_t red = shifted(91881 * cr);
  const std::uint8_t green = shifted(-22554 * cb - 46802 * cr);
  const std::uint8_t blue = shifted(116130 * cb);
  return {{red, green, blue}, luma<F>(red, green, blue, weights, table)};
}

}  // namespace grayhound
