#pragma once

#include "core/jpeg/dct.hpp"
#include "gpu/batch/work.hpp"

// From coefficients to colours, with libjpeg-turbo's results to the bit.
namespace grayhound::gpu::batch {

GRAYHOUND_SHARED int clamp_to(int value, int most) { return value < 0 ? 0 : least(value, most); }

GRAYHOUND_SHARED Slice<std::uint8_t> plane_of(const Picture& picture,
                                              const JpegComponent& component) {
  return picture.samples.part(component.first_block * kBlockSize,
                              component.blocks_wide * component.blocks_high * kBlockSize);
}

/// Dequantises and transforms, with a thread for each block.
struct InverseDct : ThreadBlock<128> {
  using Item = Picture;
  struct Shared {};

  static std::uint32_t parts(const Picture& picture) {
    return divide_up(picture.frame.block_count, kThreads);
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part, const Settings&,
                                   Shared&) {
    for_each(least(kThreads, picture.frame.block_count - part * kThreads), [&](std::uint32_t i) {
      if (!transform(picture, part * kThreads + i)) picture.report->doubt();
    });
  }

  /// Returns false for values that no picture has.
  GRAYHOUND_SHARED static bool transform(const Picture& picture, std::uint32_t number) {
    const JpegComponent* component = picture.frame.components + picture.frame.component_count - 1;
    while (component->first_block > number) --component;
    Block block = picture.blocks[number];
    block.at[0] = static_cast<std::int16_t>(picture.dc[number]);
    int values[kBlockSize];
    std::uint32_t coefficient_bits = 0;
    for_each_zigzag([&](int k, int index) {
      values[index] = block.at[k] * component->quantisation.steps[k];
      coefficient_bits |= magnitude(values[index]);
    });
    inverse_dct(values);

    const std::uint32_t pitch = component->blocks_wide;
    const std::uint32_t row = (number - component->first_block) / pitch;
    const std::uint32_t column = (number - component->first_block) % pitch;
    const Slice<Samples> plane = plane_of(picture, *component).as<Samples>();
    bool in_range = coefficient_bits <= kLargestCoefficient;
    GRAYHOUND_UNROLL
    for (int y = 0; y < kBlockSide; ++y) {
      Samples samples{};
      GRAYHOUND_UNROLL
      for (int x = 0; x < kBlockSide; ++x) {
        in_range &= magnitude(values[y * kBlockSide + x]) <= kLargestSample;
        samples.set(x, clamp_to(values[y * kBlockSide + x] + 128, 255));
      }
      plane[(row * kBlockSide + y) * pitch + column] = samples;
    }
    return in_range;
  }
};

/// Brings a component to the picture's size.
class Upsampler {
 public:
  Upsampler() = default;
  GRAYHOUND_SHARED Upsampler(const Picture& picture, const JpegComponent& component)
      : plane_(plane_of(picture, component)),
        pitch_(component.blocks_wide * kBlockSide),
        last_x_(static_cast<int>(component.width) - 1),
        last_y_(static_cast<int>(component.height) - 1),
        h_(picture.frame.max_h / component.h),
        v_(picture.frame.max_v / component.v) {}

  /// The samples under eight pixels. `x` is a multiple of 8.
  GRAYHOUND_SHARED void row(int x, int y, int (&out)[kBlockSide]) const {
    if (h_ == 1 && v_ <= 2) return full_width_row(x, y, out);
    // libjpeg interpolates only halved planes, and of those not the narrowest.
    if (h_ == 2 && v_ <= 2 && last_x_ >= 2) return half_width_row(x, y, out);
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide; ++i) out[i] = at((x + i) / h_, y / v_);
  }

 private:
  // Interpolation takes three parts of the nearest sample to one of the next. The rounding
  // alternates, so that it has no bias.
  GRAYHOUND_SHARED void full_width_row(int x, int y, int (&out)[kBlockSide]) const {
    const Slice<const Samples> rows = plane_.as<const Samples>();
    const Samples near = rows[(near_row(y) * pitch_ + x) / kBlockSide];
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide; ++i) out[i] = near.get(i);
    if (v_ == 1) return;
    const Samples far = rows[(far_row(y) * pitch_ + x) / kBlockSide];
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide; ++i) out[i] = (3 * out[i] + far.get(i) + 1 + y % 2) >> 2;
  }

  GRAYHOUND_SHARED void half_width_row(int x, int y, int (&out)[kBlockSide]) const {
    int columns[kBlockSide / 2 + 2];
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide / 2 + 2; ++i)
      columns[i] = 3 * at(x / 2 - 1 + i, near_row(y)) + at(x / 2 - 1 + i, far_row(y));
    const int even_rounding = v_ == 1 ? 4 : 8;
    const int odd_rounding = v_ == 1 ? 8 : 7;
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide / 2; ++i) {
      out[2 * i] = (3 * columns[i + 1] + columns[i] + even_rounding) >> 4;
      out[2 * i + 1] = (3 * columns[i + 1] + columns[i + 2] + odd_rounding) >> 4;
    }
  }

  [[nodiscard]] GRAYHOUND_SHARED int near_row(int y) const { return v_ == 1 ? y : y / 2; }
  [[nodiscard]] GRAYHOUND_SHARED int far_row(int y) const {
    return v_ == 1 ? y : clamp_to(y / 2 + y % 2 * 2 - 1, last_y_);
  }
  [[nodiscard]] GRAYHOUND_SHARED int at(int x, int y) const {
    return plane_[y * pitch_ + clamp_to(x, last_x_)];
  }

  Slice<std::uint8_t> plane_;
  std::uint32_t pitch_;
  int last_x_, last_y_;
  int h_, v_;  ///< Pixels for each sample.
};

/// JFIF's conversion in 16-bit fixed point, in place.
GRAYHOUND_SHARED void ycbcr_to_rgb(int& first, int& second, int& third) {
  const int y = first;
  const int cb = second - 128;
  const int cr = third - 128;
  const auto shifted = [&](int offset) { return clamp_to(y + ((offset + 32768) >> 16), 255); };
  first = shifted(91881 * cr);
  second = shifted(-22554 * cb - 46802 * cr);
  third = shifted(116130 * cb);
}

/// Gives the red, green and blue of eight pixels. `x` is a multiple of 8.
GRAYHOUND_SHARED void colours_at(ColourSpace colour_space, const Upsampler (&upsamplers)[3], int x,
                                 int y, int (&rgb)[3][kBlockSide]) {
  upsamplers[0].row(x, y, rgb[0]);
  if (colour_space == ColourSpace::gray) {
    GRAYHOUND_UNROLL
    for (int i = 0; i < kBlockSide; ++i) rgb[2][i] = rgb[1][i] = rgb[0][i];
    return;
  }
  upsamplers[1].row(x, y, rgb[1]);
  upsamplers[2].row(x, y, rgb[2]);
  if (colour_space != ColourSpace::ycbcr) return;
  GRAYHOUND_UNROLL
  for (int i = 0; i < kBlockSide; ++i) ycbcr_to_rgb(rgb[0][i], rgb[1][i], rgb[2][i]);
}

}  // namespace grayhound::gpu::batch
