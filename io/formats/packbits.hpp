#pragma once

#include "io/bytes.hpp"

namespace grayhound::io {

/// The number of bytes that PackBits data gives. A last packet that is cut short gives none.
inline std::uint64_t packbits_size(Bytes data) {
  constexpr unsigned kNothing = 128;
  std::uint64_t size = 0;
  for (std::size_t at = 0; at < data.size();) {
    const unsigned code = data[at];
    at += code < kNothing ? code + 2 : code == kNothing ? 1 : 2;
    if (at <= data.size() && code != kNothing) size += code < kNothing ? code + 1 : 257 - code;
  }
  return size;
}

}  // namespace grayhound::io
