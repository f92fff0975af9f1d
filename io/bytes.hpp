#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace grayhound::io {

static_assert(std::endian::native == std::endian::little, "the host is taken to be little-endian");

using Bytes = std::span<const std::uint8_t>;
using ByteVector = std::vector<std::uint8_t>;
using Endian = std::endian;

/// A part of a file.
struct Extent {
  std::uint64_t begin;
  std::uint64_t size;
  auto operator<=>(const Extent&) const = default;
};

[[noreturn]] inline void throw_truncated() { throw FileError("the file is truncated"); }

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline bool has_at(Bytes bytes, std::size_t offset, std::string_view expected) {
  return offset <= bytes.size() && as_text(bytes).substr(offset).starts_with(expected);
}

/// Like subspan(), but past the end is a truncated file.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw_truncated();
  return bytes.subspan(offset, size);
}

/// An unsigned number of `size` bytes, which must fit the type.
template <class Number = std::uint32_t>
Number number_at(Bytes bytes, std::uint64_t offset, std::size_t size, Endian endian) {
  const Bytes field = slice(bytes, offset, size);
  Number value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value = value << 8U | field[endian == Endian::big ? i : size - 1 - i];
  }
  return value;
}

inline void append_number(ByteVector& bytes, std::uint64_t value, std::size_t size, Endian endian) {
  for (std::size_t i = 0; i < size; ++i) {
    bytes.push_back(
        static_cast<std::uint8_t>(value >> 8 * (endian == Endian::big ? size - 1 - i : i)));
  }
}

inline void append(ByteVector& bytes, Bytes more) {
  const std::size_t size = bytes.size();
  bytes.resize(size + more.size());
  std::ranges::copy(more, bytes.data() + size);
}

/// a * b, for sizes that come from a header.
inline std::uint64_t checked_product(std::uint64_t a, std::uint64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    throw FileError("the header claims a size past the limit of 2^63 bytes");
  }
  return static_cast<std::uint64_t>(product);
}

/// Reverses each of `count` elements of `size` bytes.
void swap_bytes(void* data, std::size_t size, std::size_t count);

}  // namespace grayhound::io
