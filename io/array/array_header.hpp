#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/packing.hpp"
#include "io/bytes.hpp"
#include "io/geometry.hpp"

namespace grayhound::io {

/// Gives the product of the extents. It throws FileError past 2^63.
std::uint64_t volume_of(std::span<const std::uint64_t> extents);

/// Floats of 8 bits, which are stored as u8. They are read as f16, or as f32 where that lacks the
/// range.
enum class Minifloat : std::uint8_t { none, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e8m0 };

/// For a name such as "f8e4m3". Other names give `none`.
Minifloat minifloat_of(std::string_view name);

/// An array's stored elements, and what they mean.
struct ArrayHeader {
  DType type = DType::u8;
  Endian endian = Endian::little;
  bool boolean = false;  ///< Read as u8. Any byte but 0 is true, and Pillow stores 255.
  bool fortran_order = false;
  Shape shape;
  /// This is empty, or has a name for each axis. An axis without a name has an empty one.
  std::vector<std::string> axis_names;
  /// The format's axes are space and time, so that none of them holds colours.
  bool lacks_colours = false;

  Minifloat minifloat = Minifloat::none;
  /// The top bit is inverted first, which is how FITS stores the integers that it lacks.
  bool flips_top_bit = false;
  Packing packing;

  /// Gives the type in which the elements are read.
  [[nodiscard]] DType read_type() const {
    if (minifloat == Minifloat::none) return type;
    return minifloat == Minifloat::e8m0 ? DType::f32 : DType::f16;
  }
  /// Whether decode_elements() has nothing to do.
  [[nodiscard]] bool is_read_as_stored() const {
    return !boolean && !flips_top_bit && minifloat == Minifloat::none &&
           (size_of(type) == 1 || endian == Endian::little);
  }
  [[nodiscard]] std::string_view stored_name() const;
  /// Both throw FileError past 2^63.
  [[nodiscard]] std::uint64_t elements() const { return volume_of(shape); }
  [[nodiscard]] std::uint64_t bytes() const { return checked_product(elements(), size_of(type)); }
  [[nodiscard]] std::vector<Axis> axes() const;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(type, endian, boolean, fortran_order, shape, axis_names, lacks_colours, minifloat,
            flips_top_bit, packing);
  }
};

/// Brings `count` stored elements into the read type and the host's byte order. They lie at the end
/// of the memory that is to hold the result. A true boolean becomes `truth`.
void decode_elements(const ArrayHeader& header, void* values, std::size_t count,
                     std::uint8_t truth);

}  // namespace grayhound::io
