#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ordered_key.hpp"
#include "io/bytes.hpp"

namespace grayhound::io {

using Shape = std::vector<std::uint64_t>;

/// Gives the product of the extents. It throws FileError past 2^63.
std::uint64_t volume_of(std::span<const std::uint64_t> extents);

/// Floats of 8 bits, which are stored as u8. They are read as f16, or as f32 where that lacks the
/// range.
enum class Minifloat : std::uint8_t { none, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e8m0 };

/// For a name such as "f8e4m3". Other names give `none`.
Minifloat minifloat_of(std::string_view name);

/// An array's stored elements, and how they become its values.
struct ArrayHeader {
  DType type = DType::u8;
  Endian endian = Endian::little;
  bool boolean = false;  ///< Read as u8. Any byte but 0 is true, and Pillow stores 255.
  bool fortran_order = false;
  Shape shape;
  /// Empty, or the names that the format gives its axes. A container's array has Dimensions
  /// instead.
  std::vector<std::string> axis_names;

  Minifloat minifloat = Minifloat::none;
  /// The top bit is inverted first, which is how FITS stores the integers that it lacks.
  bool flips_top_bit = false;
  /// Unless these change nothing, the values are doubles.
  double scale = 1;
  double offset = 0;
  /// Elements that mark missing values, before they are scaled. NaN may be one.
  std::vector<Number> fills;

  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
  [[nodiscard]] DType value_type() const {
    if (is_scaled()) return DType::f64;
    if (minifloat == Minifloat::none) return type;
    return minifloat == Minifloat::e8m0 ? DType::f32 : DType::f16;
  }
  [[nodiscard]] std::string_view stored_name() const;
  /// Both throw FileError past 2^63.
  [[nodiscard]] std::uint64_t elements() const { return volume_of(shape); }
  [[nodiscard]] std::uint64_t bytes() const { return checked_product(elements(), size_of(type)); }
  /// The fills as values, in the form of --skip-value's numbers.
  [[nodiscard]] std::vector<std::string> fill_values() const;
  /// The fills as they are stored, each once.
  [[nodiscard]] std::vector<std::string> stored_fills() const;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(type, endian, boolean, fortran_order, shape, axis_names, minifloat, flips_top_bit,
            scale, offset, fills);
  }
};

/// Makes values of `count` stored elements, which lie at the end of the values' memory. A true
/// boolean becomes `truth`.
void decode_elements(const ArrayHeader& header, void* values, std::size_t count,
                     std::uint8_t truth);

}  // namespace grayhound::io
