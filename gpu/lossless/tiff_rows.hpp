#pragma once

#include "gpu/lossless/row_group.hpp"

namespace grayhound::gpu::batch {

/// Undoes the predictor of a TIFF, and puts its strips or tiles together.
struct UndoPredictor : ThreadBlock<128> {
  using Item = Picture;
  using Predictor = RasterShape::Predictor;
  struct Shared {};

  /// Strips of bytes are the usual kind, and a thread takes a row of them a group at a time. For
  /// any other kind, it takes one channel of one row of a piece.
  GRAYHOUND_SHARED static bool goes_by_groups(const RasterShape& shape) {
    return shape.piece_width == shape.width && shape.sample_bytes == 1 && shape.channels <= 4;
  }

  GRAYHOUND_SHARED static std::uint32_t tasks_of(const RasterShape& shape) {
    return shape.height *
           (goes_by_groups(shape) ? 1 : divide_up(shape.width, shape.piece_width) * shape.channels);
  }

  static std::uint32_t parts(const Picture& picture) {
    const Raster& raster = picture.raster;
    return raster.streams.size > 0 && !raster.is_png() ? divide_up(tasks_of(raster.shape), kThreads)
                                                       : 0;
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t part, const Settings&,
                                   Shared&) {
    const Raster& raster = picture.raster;
    for_each(least(kThreads, tasks_of(raster.shape) - part * kThreads), [&](std::uint32_t i) {
      const std::uint32_t task = part * kThreads + i;
      if (!goes_by_groups(raster.shape)) return copy_channel(raster, task);
      switch (raster.shape.channels) {
        case 1: return copy_groups<1>(raster, task);
        case 2: return copy_groups<2>(raster, task);
        case 3: return copy_groups<3>(raster, task);
        default: return copy_groups<4>(raster, task);
      }
    });
  }

  template <int Channels>
  GRAYHOUND_SHARED static void copy_groups(const Raster& raster, std::uint32_t y) {
    constexpr int kBytes = RowGroups::Group::kBytes;
    const RasterShape shape = raster.shape;
    const RowGroups rows = raster.samples;
    const Slice<std::uint8_t> bytes = raster.streams[y / shape.piece_rows].bytes;
    const std::uint32_t start = y % shape.piece_rows * shape.piece_row_bytes();
    const std::uint32_t left_mask = shape.predictor == Predictor::horizontal ? 255 : 0;
    GroupInRow own{};
    for (std::uint32_t x = 0; x * kBytes < shape.piece_row_bytes(); ++x) {
      const RowGroups::Group stored = group_from(bytes, start + x * kBytes);
      GRAYHOUND_UNROLL
      for (int i = 0; i < kBytes; ++i) {
        const std::uint32_t left = own.get((i + kBytes - Channels) % kBytes) & left_mask;
        own.set(i, byte_of(stored.words, i) + left);
      }
      rows.groups[y * rows.across + x] = own.group();
    }
  }

  GRAYHOUND_SHARED static void copy_channel(const Raster& raster, std::uint32_t task) {
    const RasterShape shape = raster.shape;
    const std::uint32_t across = divide_up(shape.width, shape.piece_width);
    const std::uint32_t channel = task % shape.channels, column = task / shape.channels % across;
    const std::uint32_t y = task / shape.channels / across, left = column * shape.piece_width;
    const std::uint32_t width = least(shape.piece_width, shape.width - left);
    const std::uint32_t size = shape.sample_bytes, step = shape.pixel_bytes();
    const Slice<std::uint8_t> from =
        raster.streams[y / shape.piece_rows * across + column].bytes.part(
            y % shape.piece_rows * shape.piece_row_bytes(), shape.piece_row_bytes());
    const Slice<std::uint8_t> to = raster.samples.groups.as<std::uint8_t>().part(
        y * raster.samples.pitch() + left * step, width * step);

    std::uint64_t sum = 0;
    if (shape.predictor == Predictor::floating_point) {
      // A row has the highest bytes of all samples first, and the differences run on through them.
      for (std::uint32_t k = size, at = channel; k-- > 0;) {
        for (std::uint32_t x = 0; x < shape.piece_width; ++x, at += shape.channels) {
          sum += from[at];
          if (x < width) to[x * step + channel * size + k] = static_cast<std::uint8_t>(sum);
        }
      }
      return;
    }
    for (std::uint32_t at = channel * size; at < to.size; at += step) {
      std::uint64_t stored = 0;
      for (std::uint32_t k = 0; k < size; ++k)
        stored = stored << 8U | from[at + (shape.is_big_endian ? k : size - 1 - k)];
      sum = shape.predictor == Predictor::horizontal ? sum + stored : stored;
      for (std::uint32_t k = 0; k < size; ++k) to[at + k] = static_cast<std::uint8_t>(sum >> 8 * k);
    }
  }
};

}  // namespace grayhound::gpu::batch
