#include "io/formats/jpeg/own/planes.hpp"

#include <algorithm>

namespace grayhound::io::jpeg {

Planes::Planes(const Kernels& kernels, const JpegFrame& frame, std::uint32_t mcu_rows)
    : kernels_(kernels), frame_(frame) {
  planes_.reserve(frame.component_count);
  for (const JpegComponent& component : std::span(frame.components, frame.component_count)) {
    Plane& plane =
        planes_.emplace_back(Plane{component, Dequantiser(component.quantisation),
                                   static_cast<std::uint32_t>(frame.max_h / component.h),
                                   static_cast<std::uint32_t>(frame.max_v / component.v),
                                   pitch_for(std::size_t{component.blocks_wide} * kBlockSide),
                                   mcu_rows * component.v * kBlockSide});
    plane.samples.reserve(kRowPadding + plane.rows * plane.pitch);
    plane.upsampled.reserve(frame.width + kRowPadding);
  }
}

bool Planes::fill(int component, std::uint32_t row, std::uint32_t column, const BlockRow& blocks) {
  const Plane& plane = planes_[component];
  std::uint8_t* first = plane.row(row * kBlockSide);
  if (!kernels_.inverse_dct(blocks, plane.dequantiser, first + column * kBlockSide, plane.pitch))
    return false;
  const std::uint32_t width = plane.component.width;
  if (plane.h != 2 || (column + blocks.count) * kBlockSide < width) return true;
  for (int y = 0; y < kBlockSide; ++y, first += plane.pitch) {
    first[-1] = first[0];
    first[width] = first[width - 1];
  }
  return true;
}

const std::uint8_t* Planes::upsample(const Plane& plane, std::uint32_t y) const {
  const std::uint32_t row = y / plane.v;
  const std::uint8_t* const near = plane.row(row);
  if (plane.h == 1 && plane.v != 2) return near;
  const std::uint32_t other =
      y % 2 == 0 ? std::max(row, 1U) - 1 : std::min(row + 1, plane.component.height - 1);
  const std::uint8_t* const far = plane.v == 2 ? plane.row(other) : near;
  auto* const out = plane.upsampled.data<std::uint8_t>();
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
  weights_ = weights;
  return true;
}

std::size_t Planes::row_bytes() const { return frame_.width * (weights_ ? 1 : planes_.size()); }

void Planes::make_row(std::uint32_t y, std::uint8_t* out) {
  if (planes_.size() == 1) return void(std::copy_n(planes_[0].row(y), frame_.width, out));
  const SampleRows samples{
      {upsample(planes_[0], y), upsample(planes_[1], y), upsample(planes_[2], y)},
      frame_.width,
      frame_.colour_space == ColourSpace::ycbcr};
  if (weights_) return kernels_.make_gray(samples, weights_->fixed, out);
  kernels_.make_rgb(samples, out);
}

}  // namespace grayhound::io::jpeg
