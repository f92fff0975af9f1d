#pragma once

#include "gpu/batch/tiles.hpp"

// Resizes a decoded picture with Pillow's results. Both passes add whole rows, so that neighbouring
// threads read neighbouring words and share their weights. MakePlanes therefore writes the picture
// with the first pass's axis down the rows, and that pass writes its result transposed.
namespace grayhound::gpu::batch {

/// Gives the word that four rows of a tile have in one column.
template <std::uint32_t Words>
GRAYHOUND_SHARED std::uint32_t column_word(const std::uint32_t (*rows)[Words],
                                           std::uint32_t column) {
  std::uint32_t word = 0;
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < 4; ++i)
    word |= std::uint32_t{reinterpret_cast<const std::uint8_t*>(rows[i])[column]} << 8 * i;
  return word;
}

/// Converts a tile of the part of the picture that the resize uses.
struct MakePlanes : TileStage {
  struct Shared {
    Colours colours;
    TileWords tiles[3];
  };

  static std::uint32_t parts(const Picture& picture) {
    return tiles_in(picture.resize.width, picture.resize.height);
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part,
                                   const Settings& settings, Shared& shared) {
    const Resize& resize = picture.resize;
    const Tile tile = tile_of(part, resize.width, resize.height);
    for_each(3, [&](std::uint32_t i) { shared.colours.start(picture, i); });

    const std::uint32_t planes = resize.planes;
    const std::uint32_t x_origin = resize.left + tile.left, y_origin = resize.top + tile.top;
    for_each_eight(tile, [&](std::uint32_t x, std::uint32_t y) {
      int rgb[3][kBlockSide];
      shared.colours.read(x_origin + x, y_origin + y, rgb);
      if (planes == 1) return keep(shared.tiles[0], x, y, shared.colours.gray(rgb, settings));
      GRAYHOUND_UNROLL
      for (int plane = 0; plane < 3; ++plane)
        keep(shared.tiles[plane], x, y, Samples::of(rgb[plane]));
    });

    const Planes to = resize.first.from;
    const bool is_transposed = resize.has_x_first;
    for_each(kWidth * kHeight / 4, [&](std::uint32_t i) {
      const std::uint32_t x = is_transposed ? i / (kHeight / 4) : i % (kWidth / 4) * 4;
      const std::uint32_t y = is_transposed ? i % (kHeight / 4) * 4 : i / (kWidth / 4);
      if (x >= tile.width || y >= tile.height) return;
      for (std::uint32_t plane = 0; plane < planes; ++plane) {
        if (is_transposed) {
          to.at(plane, tile.left + x, (tile.top + y) / 4) = column_word(shared.tiles[plane] + y, x);
        } else {
          to.at(plane, tile.top + y, (tile.left + x) / 4) = shared.tiles[plane][y][x / 4];
        }
      }
    });
  }
};

/// The sums of the four bytes of a word, down the rows.
class WordSums {
 public:
  GRAYHOUND_SHARED void add(std::uint32_t upper, std::uint32_t lower, WeightPair weights) {
#ifdef __CUDA_ARCH__
    const std::uint32_t pairs[] = {__byte_perm(upper, lower, 0x5140),
                                   __byte_perm(upper, lower, 0x7362)};
    GRAYHOUND_UNROLL
    for (int i = 0; i < 2; ++i) {
      add_products(pairs[i], weights.high, high_[2 * i], high_[2 * i + 1]);
      add_products(pairs[i], weights.low, low_[2 * i], low_[2 * i + 1]);
    }
#else
    for (std::uint32_t i = 0; i < 4; ++i) {
      const auto products = [&](std::uint32_t both) {
        return static_cast<int>(upper >> 8 * i & 255U) * static_cast<std::int16_t>(both) +
               static_cast<int>(lower >> 8 * i & 255U) * static_cast<std::int16_t>(both >> 16U);
      };
      high_[i] += products(weights.high);
      low_[i] += products(weights.low);
    }
#endif
  }

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t levels() const {
    std::uint32_t word = 0;
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < 4; ++i) word |= WeightPair::level_of(high_[i], low_[i]) << 8 * i;
    return word;
  }

 private:
#ifdef __CUDA_ARCH__
  /// CUDA's own __dp2a_lo() cannot multiply signed weights by unsigned bytes.
  __device__ static void add_products(std::uint32_t pairs, std::uint32_t weights, int& first,
                                      int& second) {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(first) : "r"(weights), "r"(pairs));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(second) : "r"(weights), "r"(pairs));
  }
#endif

  int high_[4] = {};
  int low_[4] = {};
};

/// The part that the two passes share. A thread block filters a tile of one plane.
struct PassStage : ThreadBlock<256> {
  using Item = Picture;

  static constexpr std::uint32_t kColumns = 128, kRows = 32;

  struct Shared {
    std::uint32_t tile[kRows][kColumns / 4 + 1];
    std::uint32_t counts[256];
  };

  /// Its rows are those of the pass's result.
  struct Tile {
    std::uint32_t plane, top, rows, left, columns;
  };

  static std::uint32_t parts_of(const Resize& resize, const Pass& pass) {
    return resize.planes * divide_up(pass.windows.size, kRows) * divide_up(pass.columns, kColumns);
  }

  GRAYHOUND_SHARED static Tile filter(const Pass& pass, std::uint32_t part, Shared& shared) {
    const std::uint32_t across = divide_up(pass.columns, kColumns);
    const std::uint32_t down = divide_up(pass.windows.size, kRows);
    const std::uint32_t top = part / across % down * kRows, left = part % across * kColumns;
    const Tile tile{part / across / down, top, least(kRows, pass.windows.size - top), left,
                    least(kColumns, pass.columns - left)};
    // Copies, which the compiler need not load again after each store.
    const Planes from = pass.from;
    const Slice<const WeightPair> weights = pass.weights;
    for_each(tile.rows * (kColumns / 4), [&](std::uint32_t i) {
      const std::uint32_t row = i / (kColumns / 4), word = i % (kColumns / 4);
      if (4 * word >= tile.columns) return;
      const TapWindow window = pass.windows[top + row];
      const std::uint32_t first_weight = (top + row) * pass.stride;
      std::uint32_t at = from.index(tile.plane, window.first + pass.first_row, left / 4 + word);
      WordSums sums;
      for (std::uint32_t pair = 0; 2 * pair < window.count; ++pair, at += 2 * from.pitch)
        sums.add(from.words[at], from.words[at + from.pitch], weights[first_weight + pair]);
      shared.tile[row][word] = sums.levels();
    });
    return tile;
  }
};

struct FirstPass : PassStage {
  static std::uint32_t parts(const Picture& picture) {
    return parts_of(picture.resize, picture.resize.first);
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const Tile tile = filter(picture.resize.first, part, shared);
    const Planes to = picture.resize.second.from;
    for_each(tile.columns * (kRows / 4), [&](std::uint32_t i) {
      const std::uint32_t column = i / (kRows / 4), row = i % (kRows / 4) * 4;
      if (row < tile.rows)
        to.at(tile.plane, tile.left + column, (tile.top + row) / 4) =
            column_word(shared.tile + row, column);
    });
  }
};

/// Also turns the picture upright, and counts its levels.
struct SecondPass : PassStage {
  static std::uint32_t parts(const Picture& picture) {
    return parts_of(picture.resize, picture.resize.second);
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const Resize& resize = picture.resize;
    const Slice<std::uint32_t> counts = picture.counts;
    if (counts.size > 0) for_each(256, [&](std::uint32_t i) { shared.counts[i] = 0; });
    const Tile tile = filter(resize.second, part, shared);

    const Slice<std::uint8_t> to = picture.gray;
    const Placement& placement = picture.placement;
    const auto row_step =
        static_cast<std::uint32_t>(resize.has_x_first ? placement.y_step : placement.x_step);
    const auto column_step =
        static_cast<std::uint32_t>(resize.has_x_first ? placement.x_step : placement.y_step);
    const std::uint32_t corner = tile.plane * picture.gray_pitch * picture.gray_height +
                                 static_cast<std::uint32_t>(placement.origin) +
                                 tile.top * row_step + tile.left * column_step;
    // Neighbouring threads write neighbours in the upright picture.
    const bool goes_down = resize.has_x_first == picture.transposed;
    for_each(kRows * kColumns, [&](std::uint32_t i) {
      const std::uint32_t row = goes_down ? i % kRows : i / kColumns;
      const std::uint32_t column = goes_down ? i / kRows : i % kColumns;
      if (row >= tile.rows || column >= tile.columns) return;
      const std::uint8_t level = reinterpret_cast<const std::uint8_t*>(shared.tile[row])[column];
      if (to.size > 0) to[corner + row * row_step + column * column_step] = level;
      if (counts.size > 0) atomic_add(shared.counts[level], 1);
    });

    // The one plane of a gray picture counts for all three colours.
    const std::uint32_t counted = resize.planes == 1 ? counts.size : least(counts.size, 256U);
    if (counted == 0) return;
    for_each(counted, [&](std::uint32_t i) {
      if (shared.counts[i % 256] != 0)
        atomic_add(counts[tile.plane * 256 + i], shared.counts[i % 256]);
    });
  }
};

}  // namespace grayhound::gpu::batch
