#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dtype.hpp"
#include "io/file/input.hpp"

namespace grayhound::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

using Shape = std::vector<std::uint64_t>;

struct NpyHeader {
  DType type = DType::u8;
  Endian endian = Endian::little;
  bool boolean = false;  ///< Read as u8. Any byte but 0 is true, and Pillow stores 255.
  bool fortran_order = false;
  Shape shape;
};

/// Reads versions 1 to 3, and leaves `input` at the data. NumPy has no bfloat16 of its own and
/// saves it as two opaque bytes, which are read as that if `wanted` says so.
NpyHeader read_npy_header(Input& input, std::optional<DType> wanted);

/// Version 1, little-endian, in C order. Always the same length, so that it can be rewritten.
ByteVector make_npy_header(DType type, const Shape& shape);

/// "(2, 3)", as NumPy prints it.
std::string to_string(const Shape& shape);

}  // namespace grayhound::io
