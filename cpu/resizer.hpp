// Resizes and crops one picture as its rows pass through, and holds only the rows under the filter.
// Bytes are filtered in Pillow's fixed point. All other samples, and bytes of which some may be
// missing, are filtered as doubles.
//
// Floats and 16 bits equal Pillow's modes F and I;16, except that the filter `nearest` picks the
// same pixels at every depth. Missing values stay missing, and do not affect their neighbours.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "core/dtype.hpp"
#include "core/framing.hpp"

namespace grayhound::cpu {

/// Describes the pixels that go in, and those that come out.
struct ResizeSpec {
  DType type = DType::u8;
  int channels = 1;
  /// The last channel is straight alpha. As in Pillow, it weighs the others.
  bool has_alpha = false;
  /// The samples of each pixel are followed by as many marks of the same size. A mark is not 0 if
  /// its sample is missing.
  bool has_marks = false;

  [[nodiscard]] std::size_t pixel_bytes() const {
    return size_of(type) * channels * (has_marks ? 2 : 1);
  }
};

class Resizer {
 public:
  /// Gives the stored row of this number, which is valid until the next call. The numbers rise.
  using Source = std::function<const std::byte*(std::uint64_t row)>;

  static std::unique_ptr<Resizer> make(const Frame& frame, const ResizeSpec& spec, Source source);
  /// Gives about the most memory that a resizer holds.
  static std::uint64_t held_bytes(const Frame& frame, const ResizeSpec& spec);

  Resizer() = default;
  Resizer(const Resizer&) = delete;
  Resizer& operator=(const Resizer&) = delete;
  virtual ~Resizer() = default;

  /// Writes the next row of the result. Throws FileError for an integer that no double can hold.
  virtual void read_row(std::byte* to) = 0;
};

}  // namespace grayhound::cpu
