#pragma once

#include <optional>
#include <vector>

#include "core/buffer.hpp"
#include "core/luma.hpp"
#include "io/formats/jpeg/kernels/kernels.hpp"
#include "io/large_buffer.hpp"

namespace grayhound::io::jpeg {

/// Holds the samples of a frame's latest rows of MCUs, and makes pixels of them.
class Planes {
 public:
  /// `frame` must outlive the object.
  Planes(const Kernels& kernels, const JpegFrame& frame, std::uint32_t mcu_rows);

  /// Transforms blocks of a component, of which the first has that row and column. Returns false
  /// for values that no picture has. Several threads may fill different rows.
  bool fill(int component, std::uint32_t row, std::uint32_t column, const BlockRow& blocks);

  /// Returns false, and changes nothing, if make_row() cannot give gray with these weights.
  bool make_gray(const Weights& weights);
  [[nodiscard]] std::size_t row_bytes() const;
  /// The samples of the rows above and below must be held too.
  void make_row(std::uint32_t y, std::uint8_t* out, Buffer& scratch) const;

 private:
  struct Plane {
    const JpegComponent& component;
    std::uint32_t h, v;  ///< Each sample covers this many pixels.
    std::size_t pitch;
    std::uint32_t rows;
    LargeBuffer samples;

    [[nodiscard]] std::uint8_t* row(std::uint32_t y) const {
      return samples.data<std::uint8_t>() + kRowPadding + y % rows * pitch;
    }
  };

  const std::uint8_t* upsample(const Plane& plane, std::uint32_t y, std::uint8_t* out) const;

  const Kernels& kernels_;
  const JpegFrame& frame_;
  std::vector<Plane> planes_;
  std::optional<GrayWeights> weights_;
};

}  // namespace grayhound::io::jpeg
