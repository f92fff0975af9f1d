#pragma once

#include "io/bytes.hpp"

namespace grayhound::io::jpeg2000 {

inline constexpr std::string_view kCodestreamSignature = "\xff\x4f\xff\x51";

/// What the markers of a JPEG 2000 codestream say.
struct Codestream {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  int components = 0;
  unsigned bits = 0;  ///< Of the first component.
  /// Whether a comment says more than which encoder made it.
  bool has_comment = false;
  std::size_t end = 0;
};

/// Walks every tile-part. Throws FileError if one is cut short, where a decoder would show what it
/// has.
Codestream read_codestream(Bytes stream);

}  // namespace grayhound::io::jpeg2000
