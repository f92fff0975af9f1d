#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/dtype.hpp"

// Where the elements of a strided array lie, in the form that the kernels want.
namespace grayhound {

/// Some of an array's axes, which together number its elements in C order.
struct IndexSpace {
  /// Counted after neighbouring axes have been joined.
  static constexpr int kMostAxes = 16;

  struct Axis {
    std::size_t size;
    std::ptrdiff_t stride;  ///< In bytes.
  };

  int rank = 0;
  Axis axes[kMostAxes] = {};

  /// Adds an inner axis, or joins it to the last if their strides allow. Throws UsageError.
  void append(Axis axis);

  [[nodiscard]] std::size_t size() const;
  /// The innermost axis. Without any, it has one element.
  [[nodiscard]] Axis inner() const { return rank > 0 ? axes[rank - 1] : Axis{1, 0}; }
  /// Whether every stride is a multiple of `bytes`.
  [[nodiscard]] bool is_aligned(std::size_t bytes) const;

  [[nodiscard]] GRAYHOUND_SHARED std::ptrdiff_t offset_of(std::size_t index) const {
    std::ptrdiff_t offset = 0;
    for (int i = rank - 1; i > 0; --i) {
      offset += static_cast<std::ptrdiff_t>(index % axes[i].size) * axes[i].stride;
      index /= axes[i].size;
    }
    return offset + static_cast<std::ptrdiff_t>(index) * axes[0].stride;
  }

  /// Calls `visit(offset, index, count)` for the elements from `first` to `end`, a run of the
  /// innermost axis at a time.
  void for_each_run(std::size_t first, std::size_t end, const auto& visit) const {
    const std::size_t length = inner().size;
    while (first < end) {
      const std::size_t count =
          rank == 1 ? end - first : std::min(end - first, length - first % length);
      visit(offset_of(first), first, count);
      first += count;
    }
  }
};

/// An array to reduce. It has a result for each channel of each row.
struct ReductionLayout {
  const std::byte* data = nullptr;
  DType type = DType::u8;
  IndexSpace rows;
  /// Of a row, in the order of memory, since no reduction depends on their order.
  IndexSpace pixels;
  /// The last axis that is kept, if it is short and its elements are neighbours. Otherwise 1.
  int channels = 1;
  bool boolean = false;  ///< The type is u8, and every byte but 0 counts as 1.

  [[nodiscard]] std::size_t pixel_bytes() const { return size_of(type) * channels; }
  [[nodiscard]] std::size_t results() const { return rows.size() * channels; }
  [[nodiscard]] bool is_aligned() const;
  /// The elements of one result.
  [[nodiscard]] ReductionLayout part(std::size_t result) const;
};

/// Colour pixels, in the order of their gray output.
struct ImageLayout {
  const std::byte* data = nullptr;
  DType type = DType::u8;
  IndexSpace pixels;
  std::ptrdiff_t channel_stride = 0;

  [[nodiscard]] bool is_aligned() const;
  /// Whether the innermost axis is a run of whole pixels of this many samples.
  [[nodiscard]] bool is_interleaved(int channels) const;
  /// Whether the innermost axis is a run of neighbouring samples of one channel.
  [[nodiscard]] bool is_planar() const;
};

}  // namespace grayhound
