// The words for the shape of any input. An array has the axes of its header, and an image has the
// axes page, y and x. An item is an element of an array, or a pixel of an image.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/portable.hpp"

namespace grayhound::io {

using Shape = std::vector<std::uint64_t>;

/// The size of an axis whose end only a pipe's end will tell.
inline constexpr std::uint64_t kEndless = std::numeric_limits<std::int64_t>::max();

struct Axis {
  std::string name;  ///< It is empty where the file names no dimensions.
  std::uint64_t size = 0;
};

/// A part of an array, with a start and an extent for each axis.
struct Box {
  Shape start, extent;

  [[nodiscard]] std::uint64_t elements() const;
};

/// The indices that are taken of one axis: `first`, `first + step` and so on.
struct Indices {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::int64_t step = 1;
  bool is_dropped = false;  ///< A single index was given, which removes the axis as in NumPy.

  [[nodiscard]] std::uint64_t at(std::uint64_t place) const { return first + place * step; }
  [[nodiscard]] bool is_all_of(std::uint64_t size) const { return count == size && step == 1; }
  /// Gives the distance from the least index to the greatest, with both.
  [[nodiscard]] std::uint64_t extent() const { return (count - 1) * std::abs(step) + 1; }
  [[nodiscard]] Indices ascending() const {
    return step > 0 ? *this : Indices{at(count - 1), count, -step};
  }
  /// Gives the indices at these places among the present ones.
  [[nodiscard]] Indices part(const Indices& places) const {
    return {at(places.first), places.count, places.count > 1 ? step * places.step : 1};
  }
  /// Whether any index lies from `begin` up to `end`, which is not included.
  [[nodiscard]] bool has_any(std::uint64_t begin, std::uint64_t end) const {
    const Indices up = ascending();
    const auto place = divide_up<std::uint64_t>(begin - std::min(begin, up.first), up.step);
    return place < count && up.at(place) < end;
  }
};

/// Says where the items that a reader gives lie among the axes of the whole input.
struct Geometry {
  struct StoredAxis {
    std::size_t axis;  ///< Its number among the user's axes.
    std::uint64_t size;
    /// The user's index of its first item. One page of a TIFF is such a part of the axis `page`.
    std::uint64_t offset = 0;
    bool is_reversed = false;
  };

  /// The axes as the user counts them. An image is upright here.
  std::vector<Axis> axes;
  /// The slowest axis comes first.
  std::vector<StoredAxis> stored;
  /// The number of items for each index of the first axis, where the reader gives several of those.
  std::optional<std::uint64_t> page_items;
  /// The items of one index of the first axis are not stored together.
  bool has_scattered_pages = false;
  /// Only the first elements of an array are taken, so its own axes have given way to one.
  bool is_flattened = false;
};

}  // namespace grayhound::io
