#include "core/framing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/orientation.hpp"

namespace grayhound {
namespace {

std::uint32_t checked_side(double side) {
  if (side > Framing::kLongestSide)
    throw FileError(
        "a picture that is resized or cropped can have at most 2147483647 pixels a side");
  return static_cast<std::uint32_t>(std::max(side, 1.0));
}

/// Rounds the edges as Python does, with ties to even, but keeps at least one pixel.
FrameAxis between_edges(double low, double high, std::uint32_t whole) {
  const auto first = std::min(static_cast<std::uint32_t>(std::nearbyint(low * whole)), whole - 1);
  const auto end = static_cast<std::uint32_t>(std::nearbyint(high * whole));
  return {.first = first, .size = std::clamp(end, first + 1, whole) - first};
}

void choose_size(const Framing& framing, FrameAxis& x, FrameAxis& y) {
  const auto in_proportion = [](double wanted, const FrameAxis& given, const FrameAxis& other) {
    return wanted * other.size / given.size;
  };
  x.resized = framing.width != 0 ? framing.width : x.size;
  y.resized = framing.height != 0 ? framing.height : y.size;
  if (framing.shorter_side != 0) {
    FrameAxis& shorter = x.size <= y.size ? x : y;
    FrameAxis& longer = x.size <= y.size ? y : x;
    shorter.resized = framing.shorter_side;
    // torchvision rounds the longer side down.
    longer.resized = checked_side(in_proportion(framing.shorter_side, shorter, longer));
  } else if (framing.width != 0 && framing.height == 0) {
    y.resized = checked_side(std::round(in_proportion(framing.width, x, y)));
  } else if (framing.width == 0 && framing.height != 0) {
    x.resized = checked_side(std::round(in_proportion(framing.height, y, x)));
  }
}

void crop_centre(std::uint32_t wanted, FrameAxis& axis) {
  if (wanted == 0) wanted = axis.resized;
  axis.count = std::min(wanted, axis.resized);
  axis.start = static_cast<std::uint32_t>(std::nearbyint((axis.resized - axis.count) / 2.0));
  axis.padding_before = (wanted - axis.count) / 2;
  axis.padding_after = wanted - axis.count - axis.padding_before;
}

void reverse_axis(std::uint64_t whole, FrameAxis& axis) {
  axis.first = static_cast<std::uint32_t>(whole) - axis.first - axis.size;
  axis.start = axis.resized - axis.start - axis.count;
  std::swap(axis.padding_before, axis.padding_after);
  axis.is_reversed = true;
}

}  // namespace

Frame frame_of(const Framing& framing, std::uint64_t width, std::uint64_t height, int orientation) {
  const bool transposed = is_transposed(orientation);
  const std::uint32_t upright_width =
      checked_side(static_cast<double>(transposed ? height : width));
  const std::uint32_t upright_height =
      checked_side(static_cast<double>(transposed ? width : height));
  const Framing::Box box = framing.box.value_or(Framing::Box{0, 0, 1, 1});
  FrameAxis x = between_edges(box.left, box.right, upright_width);
  FrameAxis y = between_edges(box.top, box.bottom, upright_height);
  if (framing.flip) {
    constexpr std::array kMirrored{0, 2, 1, 4, 3, 6, 5, 8, 7};
    orientation = kMirrored.at(orientation);
    x.first = upright_width - x.first - x.size;
  }
  choose_size(framing, x, y);
  crop_centre(framing.crop_width, x);
  crop_centre(framing.crop_height, y);

  const std::int64_t fewer_rows = std::int64_t{y.size} - y.resized;
  const std::int64_t fewer_columns = std::int64_t{x.size} - x.resized;
  const bool is_vertical_first = framing.order == PassOrder::automatic
                                     ? fewer_rows > 0 && fewer_rows > 2 * fewer_columns
                                     : framing.order == PassOrder::vertical;
  if (transposed) std::swap(x, y);
  const Placement placement = placement_of(orientation, 1, 1);
  if (placement.x_step < 0) reverse_axis(width, x);
  if (placement.y_step < 0) reverse_axis(height, y);
  return {width, height, x, y, framing.filter, is_vertical_first != transposed, orientation};
}

}  // namespace grayhound
