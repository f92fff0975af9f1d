#include "io/formats/jpeg2000/codestream.hpp"

#include <set>

#include "core/portable.hpp"

namespace grayhound::io::jpeg2000 {
namespace {

bool names_encoder(std::string_view comment) {
  return comment.starts_with("Created by") || comment.starts_with("Creator:") ||
         comment.starts_with("Kakadu") || comment.starts_with("Kdu-");
}

}  // namespace

Codestream read_codestream(Bytes stream) {
  const auto number = [&](std::size_t offset, std::size_t size) {
    return number_at(stream, offset, size, Endian::big);
  };
  Codestream found{.width = number(8, 4) - number(16, 4),
                   .height = number(12, 4) - number(20, 4),
                   .components = static_cast<int>(number(40, 2)),
                   .bits = number(42, 1) % 128 + 1};
  std::size_t at = 2;
  for (; number(at, 2) != kStartOfTile; at += 2 + number(at + 2, 2)) {
    if (number(at, 1) != 0xff) throw FileError("damaged JPEG 2000: its header lacks a marker");
    found.segments.push_back(slice(stream, at, 2 + number(at + 2, 2)));
    if (number(at, 2) == kCod) found.has_colour_transform = number(at + 8, 1) != 0;
    if (number(at, 2) == kComment &&
        !names_encoder(as_text(stream).substr(slice(stream, 0, at + 6).size())))
      found.has_comment = true;
  }
  std::set<unsigned> tiles;
  while (number(at, 2) == kStartOfTile) {
    tiles.insert(number(at + 4, 2));
    // A length of 0 means up to the end marker, which coded data cannot contain.
    const std::size_t length = number(at + 6, 4);
    const std::size_t end = length != 0 ? at + length : as_text(stream).find("\xff\xd9", at + 12);
    found.tile_parts.push_back(slice(stream, at, end - at));
    at = end;
  }
  if (number(at, 2) != kEnd)
    throw FileError("damaged JPEG 2000: its pixel data is truncated or has a piece missing");
  // The sides of the grid, of a tile and of the first tile's offset lie 16 and 24 bytes apart.
  const auto tiles_along = [&](std::size_t side) {
    return divide_up<std::uint64_t>(number(side, 4) - number(side + 24, 4),
                                    std::max(number(side + 16, 4), 1U));
  };
  found.has_every_tile = tiles.size() == tiles_along(8) * tiles_along(12);
  found.end = at + 2;
  return found;
}

}  // namespace grayhound::io::jpeg2000
