#pragma once

#include "io/bytes.hpp"

namespace grayhound::io::jpeg2000 {

inline constexpr std::string_view kCodestreamSignature = "\xff\x4f\xff\x51";

enum Marker : std::uint16_t {
  kSiz = 0xff51,  ///< The sizes of the image and its tiles.
  kCod = 0xff52,  ///< The coding style.
  kTlm = 0xff55,  ///< This and the next two only list lengths.
  kPlm = 0xff57,
  kPlt = 0xff58,
  kQcd = 0xff5c,  ///< The quantisation.
  kQcc = 0xff5d,  ///< The quantisation of one component.
  kComment = 0xff64,
  kStartOfTile = 0xff90,
  kStartOfData = 0xff93,
  kEnd = 0xffd9,
};

/// What the markers of a JPEG 2000 codestream say.
struct Codestream {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  int components = 0;
  unsigned bits = 0;  ///< Of the first component.
  /// Whether a comment says more than which encoder made it.
  bool has_comment = false;
  /// Whether the decoder makes RGB of the first three components.
  bool has_colour_transform = false;
  /// A decoder leaves a missing tile black, and spends memory on every tile that is claimed.
  bool has_every_tile = false;
  std::size_t end = 0;
  /// The main header's marker segments, each from its marker on.
  std::vector<Bytes> segments;
  /// Each from its start marker on.
  std::vector<Bytes> tile_parts;
};

/// Walks every tile-part. Throws FileError if one is cut short, where a decoder would show what it
/// has. Any run of zeros inside a tile is valid, so that damage goes unseen.
Codestream read_codestream(Bytes stream);

}  // namespace grayhound::io::jpeg2000
