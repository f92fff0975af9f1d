#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/binning.hpp"
#include "core/dtype.hpp"

// These bring samples to the levels of a picture: u8, u16, or f32 whose white is 1.
namespace grayhound {

/// Scales samples between those three types, rounding to nearest. Floats that become integers are
/// clamped, and NaN becomes 0.
void convert_depth(DType from, const void* in, DType to, void* out, std::size_t samples);

/// These are astropy's stretches, with its default parameters.
enum class Curve : std::uint8_t { linear, sqrt, log, asinh };

/// How values get their brightness, from 0 to 1. Only DICOM has others than a straight line.
struct DisplayWindow {
  /// These values become black and white. If they are equal, all greater values are white.
  Range range{0, 1};
  /// The brightness is 1 / (1 + exp(-4 x)), where x goes from -1/2 to 1/2 over the range.
  bool is_sigmoid = false;
  /// If not null, this has the brightness of evenly spaced values, from one end to the other.
  std::shared_ptr<const std::vector<double>> table;
};

struct Contrast {
  DisplayWindow window;
  Curve curve = Curve::linear;
  /// The low end of the range is white.
  bool is_inverted = false;
};

/// Maps values of any type to levels, with the same bits on every machine. NaN stays NaN in floats,
/// and is otherwise 0. Thread-safe.
class Stretch {
 public:
  /// `samples` is about the number that it will be given, which decides whether a table pays.
  Stretch(Contrast contrast, DType from, DType to, std::uint64_t samples);

  void apply(const void* in, void* out, std::size_t samples) const;

 private:
  void compute(const void* in, void* out, std::size_t samples) const;

  Contrast contrast_;
  DType from_, to_;
  std::vector<std::byte> table_;  ///< If not empty, this has the level of each bit pattern.
};

}  // namespace grayhound
