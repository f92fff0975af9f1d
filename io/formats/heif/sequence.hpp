#pragma once

#include "io/formats/heif/container.hpp"

namespace grayhound::io::heif {

/// An AV1 animation, with its first frame and that frame's alpha described as image items.
struct Sequence {
  Items items;
  std::uint32_t image = 0;  ///< The number of the first frame among the items.
  std::uint64_t frames = 0;
};

/// Nothing if the file has no AV1 track. Throws FileError if its tracks are damaged.
std::optional<Sequence> sequence_in(const Container& container, Bytes file);

}  // namespace grayhound::io::heif
