#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace grayhound {

/// One axis of a copy. The steps are in bytes, and may be negative.
struct CopyAxis {
  std::uint64_t count;
  std::int64_t from_step, to_step;
};

/// Copies a box of items from one layout to another. The slowest axis comes first.
void copy_strided(std::size_t item_bytes, const void* from, void* to,
                  std::span<const CopyAxis> axes);

}  // namespace grayhound
