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

/// Writes those bytes.
inline void unpack_bits(Bytes data, std::uint8_t* to) {
  constexpr unsigned kNothing = 128;
  for (std::size_t at = 0; at + 1 < data.size();) {
    const unsigned code = data[at++];
    if (code > kNothing) {
      to = std::fill_n(to, 257 - code, data[at++]);
    } else if (code < kNothing) {
      if (at + code < data.size()) to = std::copy_n(&data[at], code + 1, to);
      at += code + 1;
    }
  }
}

}  // namespace grayhound::io
