#pragma once

#include "core/paeth.hpp"
#include "gpu/lossless/row_group.hpp"

// From the inflated bytes of a PNG to its pixels.
namespace grayhound::gpu::batch {

/// Undoes the filters. A byte depends on those to its left and above it, so a thread takes a row,
/// a group at a time, and stays one group behind the thread of the row above.
struct Unfilter : ThreadBlock<256> {
  using Item = Picture;
  struct Shared {};

  enum Filter : std::uint8_t { kNone, kSub, kUp, kAverage, kPaeth };

  static std::uint32_t parts(const Picture& picture) { return picture.raster.is_png() ? 1 : 0; }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t, const Settings&,
                                   Shared&) {
    const RasterShape& shape = picture.raster.shape;
    switch (shape.index_bits != 0 ? 1 : shape.pixel_bytes()) {
      case 1: return sweep<1>(picture);
      case 2: return sweep<2>(picture);
      case 3: return sweep<3>(picture);
      case 4: return sweep<4>(picture);
      case 6: return sweep<6>(picture);
      default: return sweep<8>(picture);
    }
  }

  template <std::uint32_t PixelBytes>
  GRAYHOUND_SHARED static void sweep(const Picture& picture) {
    const Slice<std::uint8_t> bytes = picture.raster.streams[0].bytes;
    const RowGroups rows = picture.raster.samples;
    const std::uint32_t height = picture.raster.shape.height;
    const std::uint32_t row_bytes = picture.raster.shape.piece_row_bytes();
    const std::uint32_t across = divide_up(row_bytes, RowGroups::Group::kBytes);
    // After so many steps a thread begins its next row, and the row above that has begun.
    const std::uint32_t period = greatest(across, kThreads);
    const std::uint32_t steps = (height - 1) / kThreads * period + (height - 1) % kThreads + across;
    for (std::uint32_t step = 0; step < steps; ++step) {
      each_thread([&](std::uint32_t thread) {
        if (step < thread) return;
        const std::uint32_t y = (step - thread) / period * kThreads + thread;
        const std::uint32_t x = (step - thread) % period;
        if (y >= height || x >= across) return;
        const std::uint32_t start = y * (row_bytes + 1), index = y * rows.across + x;
        const std::uint32_t filter = bytes[start];
        if (filter > kPaeth) picture.report->doubt();
        const GroupInRow above =
            y > 0 ? GroupInRow::at(rows, index - rows.across, x) : GroupInRow{};
        GroupInRow own = GroupInRow::after(rows, index, x);
        unfilter<PixelBytes>(filter, group_from(bytes, start + 1 + x * RowGroups::Group::kBytes),
                             above, own);
        rows.groups[index] = own.group();
      });
    }
  }

  /// Neighbouring threads may have different filters, so all take the same steps. Paeth's predictor
  /// gives those of None, Sub and Up if the neighbours that they do not use are zero.
  template <std::uint32_t PixelBytes>
  GRAYHOUND_SHARED static void unfilter(std::uint32_t filter, const RowGroups::Group& filtered,
                                        const GroupInRow& above, GroupInRow& own) {
    const std::uint32_t left_mask = filter == kSub || filter >= kAverage ? 255 : 0;
    const std::uint32_t upper_mask = filter >= kUp ? 255 : 0;
    const std::uint32_t corner_mask = filter == kPaeth ? 255 : 0;
    GRAYHOUND_UNROLL
    for (int i = 0; i < static_cast<int>(RowGroups::Group::kBytes); ++i) {
      const int before = i - static_cast<int>(PixelBytes);
      const auto left = static_cast<int>(own.get(before) & left_mask);
      const auto upper = static_cast<int>(above.get(i) & upper_mask);
      const auto corner = static_cast<int>(above.get(before) & corner_mask);
      const int predicted = filter == kAverage ? (left + upper) >> 1 : paeth(left, upper, corner);
      own.set(i, byte_of(filtered.words, i) + predicted);
    }
  }
};

/// Looks up a PNG's palette, or turns its 16-bit samples into the host's byte order.
struct FinishPng : ThreadBlock<256> {
  using Item = Picture;
  struct Shared {};

  static constexpr std::uint32_t kRows = 8;

  static std::uint32_t parts(const Picture& picture) {
    const RasterShape& shape = picture.raster.shape;
    const bool has_work = shape.index_bits != 0 || shape.sample_bytes == 2;
    return picture.raster.is_png() && has_work ? divide_up(shape.height, kRows) : 0;
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part, const Settings&,
                                   Shared&) {
    const Raster& raster = picture.raster;
    const std::uint32_t top = part * kRows, rows = least(kRows, raster.shape.height - top);
    const std::uint32_t pitch = raster.pixels.pitch() / 4;
    const Slice<std::uint32_t> words =
        raster.pixels.groups.as<std::uint32_t>().part(top * pitch, rows * pitch);
    if (raster.shape.index_bits == 0) {
      return for_each(words.size, [&](std::uint32_t i) {
        words[i] = (words[i] & 0x00ff00ffU) << 8U | (words[i] >> 8U & 0x00ff00ffU);
      });
    }
    // Four pixels fill a whole number of words.
    const std::uint32_t across = divide_up(raster.shape.width, 4U);
    for_each(rows * across, [&](std::uint32_t i) {
      const std::uint32_t row = i / across, x = i % across * 4;
      std::uint32_t colours[4];
      GRAYHOUND_UNROLL
      for (std::uint32_t k = 0; k < 4; ++k) colours[k] = colour_at(picture, x + k, top + row);
      const std::uint32_t first = row * pitch + x / 4 * raster.shape.channels;
      GRAYHOUND_UNROLL
      for (std::uint32_t k = 0; k < 4; ++k) {
        if (raster.shape.channels == 4) {
          words[first + k] = colours[k];
        } else if (k < 3) {
          words[first + k] = (colours[k] & 0xffffffU) >> 8 * k | colours[k + 1] << (24 - 8 * k);
        }
      }
    });
  }

  GRAYHOUND_SHARED static std::uint32_t colour_at(const Picture& picture, std::uint32_t x,
                                                  std::uint32_t y) {
    const Raster& raster = picture.raster;
    if (x >= raster.shape.width) return 0;
    const std::uint32_t bits = raster.shape.index_bits;
    const std::uint32_t byte =
        raster.samples.groups.as<const std::uint8_t>()[y * raster.samples.pitch() + x * bits / 8];
    const std::uint32_t index = low_bits(byte >> (8 - bits - x * bits % 8), bits);
    if (index < raster.palette.size) return raster.palette[index];
    picture.report->doubt();
    return 0;
  }
};

}  // namespace grayhound::gpu::batch
