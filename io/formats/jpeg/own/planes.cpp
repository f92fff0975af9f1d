#include "io/formats/jpeg/own/planes.hpp"

#include <algorithm>

namespace grayhound::io::jpeg {

Planes::Planes(const Kernels& kernels, const JpegFrame& frame, std::uint32_t mcu_rows)
    : kernels_(kernels), frame_(frame) {
  planes_.reserve(frame.component_count);
  for (const JpegComponent& component : std::span(frame.components, frame.component_count)) {
    Plane& plane =
        planes_.emplace_back(Plane{component, static_cast<std::uint32_t>(frame.max_h / component.h),
                                   static_cast<std::uint32_t>(frame.max_v / component.v),
                                   pitch_for(std::size_t{component.blocks_wide} * kBlockSide),
                                   mcu_rows * component.v * kBlockSide});
    plane.samples.reserve(kRowPadding + plane.rows * plane.pitch);
  }
}

bool Planes::fill(int component, std::uint32_t row, std::uint32_t column, const BlockRow& blocks) {
  const Plane& plane = planes_[component];
  std::uint8_t* first = plane.row(row * kBlockSide);
  if (!kernels_.inverse_dct(blocks, plane.component.quantisation, first + column * kBlockSide,
                            plane.pitch))
    return false;
  const std::uint32_t width = plane.component.width;
  if (plane.h != 2 || (column + blocks.count) * kBlockSide < width) return true;
  for (int y = 0; y < kBlockSide; ++y, first += plane.pitch) {
    first[-1] = first[0];
    first[width] = first[width - 1];
  }
  return true;
}

/// Gives a row at full size, which lies in `out` unless the plane has it.
const std::uint8_t* Planes::upsample(const Plane& plane, std::uint32_t y, std::uint8_t* out) const {
  const std::uint32_t row = y / plane.v;
  const std::uint8_t* const near = plane.row(row);
  if (plane.h == 1 && plane.v != 2) return near;
  const std::uint32_t other =
      y % 2 == 0 ? std::max(row, 1U) - 1 : std::min(row + 1, plane.component.height - 1);
  const std::uint8_t* const far = plane.v == 2 ? plane.row(other) : near;
  if (plane.h == 1) {
    kernels_.double_height(near, far, y % 2 == 1, out, frame_.width);
  } else if (plane.h == 2 && plane.v <= 2 && plane.component.width > 2) {
    kernels_.double_width(near, far, plane.v == 1, out, frame_.width);
  } else {
    // libjpeg interpolates only halved planes, and of those not the narrowest.
    for (std::size_t x = 0, h = plane.h, width = plane.component.width; x < width; ++x)
      std::fill_n(out + x * h, 4, near[x]);
  }
  return out;
}

bool Planes::make_gray(const Weights& weights) {
  constexpr int kHalf = 32768;
  if (planes_.size() == 1 || weights.formula != Formula::convex || weights.fixed[0] >= kHalf ||
      weights.fixed[2] >= kHalf) {
    return false;
  }
  const auto are = [&](const Weights& known) {
    return std::ranges::equal(weights.fixed, known.fixed);
  };
  // With these two, the rounding errors of red, green and blue never add up to half a level. The
  // tests try every chroma.
  weights_ = {{weights.fixed[0], weights.fixed[1], weights.fixed[2]},
              are(Weights::bt601()) || are(Weights::pillow())};
  return true;
}

std::size_t Planes::row_bytes() const { return frame_.width * (weights_ ? 1 : planes_.size()); }

void Planes::make_row(std::uint32_t y, std::uint8_t* out, Buffer& scratch) const {
  if (planes_.size() == 1) return void(std::copy_n(planes_[0].row(y), frame_.width, out));
  SampleRows samples{.width = frame_.width, .is_ycbcr = frame_.colour_space == ColourSpace::ycbcr};
  const std::size_t pitch = pitch_for(frame_.width);
  auto* const upsampled = scratch.reserve<std::uint8_t>(3 * pitch);
  for (std::size_t i = 0; i < 3; ++i)
    samples.rows[i] = upsample(planes_[i], y, upsampled + i * pitch);
  if (weights_) return kernels_.make_gray(samples, *weights_, out);
  kernels_.make_rgb(samples, out);
}

}  // namespace grayhound::io::jpeg
