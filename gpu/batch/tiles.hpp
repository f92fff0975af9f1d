#pragma once

#include "gpu/jpeg/pixels.hpp"

// The colours of a decoded picture of any format, a tile at a time.
namespace grayhound::gpu::batch {

template <Formula F>
GRAYHOUND_SHARED Samples gray_of(const int (&rgb)[3][kBlockSide], const Settings& settings) {
  Samples gray{};
  GRAYHOUND_UNROLL
  for (int i = 0; i < kBlockSide; ++i) {
    gray.set(i, luma<F, std::uint8_t>(rgb[0][i], rgb[1][i], rgb[2][i], settings.weights,
                                      settings.light));
  }
  return gray;
}

/// Gives eight pixels at a time. It belongs in shared memory.
class Colours {
 public:
  /// Three threads call this, with the numbers 0 to 2.
  GRAYHOUND_SHARED void start(const Picture& picture, std::uint32_t number) {
    if (static_cast<int>(number) < picture.frame.component_count)
      upsamplers_[number] = Upsampler(picture, picture.frame.components[number]);
    if (number > 0) return;
    colour_space_ = picture.frame.colour_space;
    is_gray_ = picture.colours == 1;
    raster_channels_ = picture.raster.shape.channels;
    raster_ = picture.raster.pixels;
  }

  /// `x` is a multiple of 8. A gray picture has three equal colours, and alpha is left out.
  GRAYHOUND_SHARED void read(std::uint32_t x, std::uint32_t y, int (&rgb)[3][kBlockSide]) const {
    switch (raster_channels_) {
      case 1: return read_raster<1>(x, y, rgb);
      case 2: return read_raster<2>(x, y, rgb);
      case 3: return read_raster<3>(x, y, rgb);
      case 4: return read_raster<4>(x, y, rgb);
      default:
        colours_at(colour_space_, upsamplers_, static_cast<int>(x), static_cast<int>(y), rgb);
    }
  }

  [[nodiscard]] GRAYHOUND_SHARED Samples gray(const int (&rgb)[3][kBlockSide],
                                              const Settings& settings) const {
    if (is_gray_) return Samples::of(rgb[0]);
    switch (settings.weights.formula) {
      case Formula::convex: return gray_of<Formula::convex>(rgb, settings);
      case Formula::clamped: return gray_of<Formula::clamped>(rgb, settings);
      case Formula::linear: break;
    }
    return gray_of<Formula::linear>(rgb, settings);
  }

 private:
  template <int Channels>
  GRAYHOUND_SHARED void read_raster(std::uint32_t x, std::uint32_t y,
                                    int (&rgb)[3][kBlockSide]) const {
    const Slice<const Samples> all = raster_.groups.as<const Samples>();
    const std::uint32_t first = (y * raster_.pitch() + x * Channels) / sizeof(Samples);
    Samples stored[Channels];
    GRAYHOUND_UNROLL
    for (int i = 0; i < Channels; ++i) stored[i] = all[first + i];
    GRAYHOUND_UNROLL
    for (int i = 0; i < 3 * kBlockSide; ++i) {
      const int at = i / 3 * Channels + (Channels < 3 ? 0 : i % 3);
      rgb[i % 3][i / 3] = stored[at / kBlockSide].get(at % kBlockSide);
    }
  }

  Upsampler upsamplers_[3];
  ColourSpace colour_space_;
  bool is_gray_;
  std::uint32_t raster_channels_;  ///< This is 0 for a JPEG.
  RowGroups raster_;
};

/// A stage whose thread blocks each take a tile of a picture.
struct TileStage : ThreadBlock<256> {
  using Item = Picture;

  static constexpr std::uint32_t kWidth = 128, kHeight = 64;

  struct Tile {
    std::uint32_t left, top, width, height;
  };

  /// The odd row length lets a column be read without bank conflicts.
  using TileWords = std::uint32_t[kHeight][kWidth / 4 + 1];

  static std::uint32_t tiles_in(std::uint32_t width, std::uint32_t height) {
    return divide_up(width, kWidth) * divide_up(height, kHeight);
  }

  GRAYHOUND_SHARED static Tile tile_of(std::uint32_t part, std::uint32_t width,
                                       std::uint32_t height) {
    const std::uint32_t left = part % divide_up(width, kWidth) * kWidth;
    const std::uint32_t top = part / divide_up(width, kWidth) * kHeight;
    return {left, top, least(kWidth, width - left), least(kHeight, height - top)};
  }

  /// One phase, which calls `visit(x, y)` for every eighth pixel of each of the tile's rows.
  template <class Visit>
  GRAYHOUND_SHARED static void for_each_eight(const Tile& tile, const Visit& visit) {
    for_each(tile.height * (kWidth / kBlockSide), [&](std::uint32_t i) {
      const std::uint32_t x = i % (kWidth / kBlockSide) * kBlockSide;
      if (x < tile.width) visit(x, i / (kWidth / kBlockSide));
    });
  }

  GRAYHOUND_SHARED static void keep(TileWords& words, std::uint32_t x, std::uint32_t y,
                                    Samples samples) {
    words[y][x / 4] = samples.words[0];
    words[y][x / 4 + 1] = samples.words[1];
  }
};

/// Converts, counts and turns a tile of the picture. A JPEG's colours never reach memory.
struct MakeGray : TileStage {
  struct Shared {
    Colours colours;
    std::uint32_t counts[3 * 256];
    TileWords tile;
  };

  static std::uint32_t parts(const Picture& picture) {
    return picture.colours > 0 && picture.resize.planes == 0
               ? tiles_in(picture.width, picture.height)
               : 0;
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part,
                                   const Settings& settings, Shared& shared) {
    const Tile tile = tile_of(part, picture.width, picture.height);
    const Slice<std::uint32_t> counts = picture.counts;
    for_each(3 * 256, [&](std::uint32_t i) {
      shared.counts[i] = 0;
      if (i < 3) shared.colours.start(picture, i);
    });

    for_each_eight(tile, [&](std::uint32_t x, std::uint32_t y) {
      int rgb[3][kBlockSide];
      shared.colours.read(tile.left + x, tile.top + y, rgb);
      const Samples gray = shared.colours.gray(rgb, settings);
      keep(shared.tile, x, y, gray);
      if (counts.size == 0) return;
      GRAYHOUND_UNROLL
      for (int pixel = 0; pixel < kBlockSide; ++pixel) {
        if (x + pixel >= tile.width) break;
        if (counts.size == 256) {
          atomic_add(shared.counts[gray.get(pixel)], 1);
        } else {
          GRAYHOUND_UNROLL
          for (int channel = 0; channel < 3; ++channel)
            atomic_add(shared.counts[channel * 256 + rgb[channel][pixel]], 1);
        }
      }
    });

    for_each(counts.size, [&](std::uint32_t i) {
      if (shared.counts[i] != 0) atomic_add(counts[i], shared.counts[i]);
    });
    if (picture.gray.size > 0) write_upright(picture, tile, shared);
  }

  GRAYHOUND_SHARED static void write_upright(const Picture& picture, const Tile& tile,
                                             const Shared& shared) {
    const Slice<std::uint8_t> gray = picture.gray;
    const bool transposed = picture.transposed;
    const auto x_step = static_cast<std::uint32_t>(picture.placement.x_step);
    const auto y_step = static_cast<std::uint32_t>(picture.placement.y_step);
    const std::uint32_t corner = static_cast<std::uint32_t>(picture.placement.origin) +
                                 tile.left * x_step + tile.top * y_step;
    // Neighbouring threads write neighbours in the upright picture.
    for_each(kWidth * kHeight, [&](std::uint32_t i) {
      const std::uint32_t x = transposed ? i / kHeight : i % kWidth;
      const std::uint32_t y = transposed ? i % kHeight : i / kWidth;
      if (x < tile.width && y < tile.height)
        gray[corner + x * x_step + y * y_step] =
            reinterpret_cast<const std::uint8_t*>(shared.tile[y])[x];
    });
  }
};

}  // namespace grayhound::gpu::batch
