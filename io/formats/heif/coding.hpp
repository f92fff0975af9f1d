#pragma once

#include <functional>

#include "io/formats/heif/layout.hpp"

namespace grayhound::io::heif {

/// What a coded image says of its samples before it is decoded.
struct CodedFormat {
  int bits = 8;
  bool is_gray = false;
  module::Cicp cicp;
};

/// A video codec whose frames are image items. Both functions throw FileError.
struct Coding {
  using FrameSink = std::function<void(const module::Frame&)>;

  CodedFormat (*format_of)(const Tile& tile);
  /// The frame is at least as large as the tile says, and lives only during `take`.
  void (*decode)(const Tile& tile, unsigned threads, const FrameSink& take);
  /// Whether an alpha image's samples fill their range, whatever its stream says.
  bool has_full_range_alpha;
};

extern const Coding kHevc;
extern const Coding kAv1;

/// A limit for a coded picture, which encoders pad to whole blocks or to a least size.
inline std::uint64_t padded_pixels(Size size) {
  return checked_product(size.width + 256, size.height + 256);
}

[[noreturn]] inline void throw_other_size() {
  throw FileError("its pixel data has another size than its header gives");
}

}  // namespace grayhound::io::heif
