#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/array/array_header.hpp"
#include "io/file/input.hpp"

namespace grayhound::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Reads versions 1 to 3, and leaves `input` at the data. NumPy has no bfloat16 of its own and
/// saves it as two opaque bytes, which are read as that if `wanted` says so.
ArrayHeader read_npy_header(Input& input, std::optional<DType> wanted);

/// Whether the input is a .npy file of strings, such as the names of classes. It only peeks.
bool is_npy_of_text(Input& input);

/// Version 1, little-endian, in C order. Always the same length, so that it can be rewritten.
ByteVector make_npy_header(DType type, const Shape& shape);

/// "(2, 3)", as NumPy prints it.
std::string to_string(const Shape& shape);

}  // namespace grayhound::io
