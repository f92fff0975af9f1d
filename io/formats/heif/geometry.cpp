#include "io/formats/heif/geometry.hpp"

#include <array>
#include <cmath>

namespace grayhound::io::heif {
namespace {

/// The stored axes are reversed first, and then swapped.
struct Turn {
  bool x_reversed = false, y_reversed = false, transposed = false;

  void mirror(bool left_to_right) {
    bool& reversed = left_to_right != transposed ? x_reversed : y_reversed;
    reversed = !reversed;
  }

  void rotate_anticlockwise() {
    mirror(true);
    transposed = !transposed;
  }

  [[nodiscard]] int orientation() const {
    constexpr std::array kOrientations{1, 2, 4, 3, 5, 8, 6, 7};
    return kOrientations.at((x_reversed ? 1 : 0) + (y_reversed ? 2 : 0) + (transposed ? 4 : 0));
  }
};

double fraction(BoxFields& fields) {
  const auto numerator = static_cast<std::int32_t>(fields.number(4));
  const std::uint32_t denominator = fields.number(4);
  if (denominator == 0) throw_damaged("its crop divides by zero");
  return static_cast<double>(numerator) / denominator;
}

/// `offset` is from the centre of the axis to the centre of the crop.
void crop_axis(double size, double offset, bool reversed, std::uint64_t& first,
               std::uint64_t& length) {
  const auto whole = static_cast<double>(length);
  const double start = std::floor((whole - size) / 2 + offset);
  const double begin = std::max(start, 0.0), end = std::min(start + std::round(size), whole);
  if (begin >= end) throw_damaged("its crop lies outside the image");
  first += static_cast<std::uint64_t>(reversed ? whole - end : begin);
  length = static_cast<std::uint64_t>(end - begin);
}

void crop(BoxFields fields, const Turn& turn, Geometry& shown) {
  double width = fraction(fields), height = fraction(fields);
  double x = fraction(fields), y = fraction(fields);
  if (turn.transposed) {
    std::swap(width, height);
    std::swap(x, y);
  }
  crop_axis(width, x, turn.x_reversed, shown.left, shown.width);
  crop_axis(height, y, turn.y_reversed, shown.top, shown.height);
}

}  // namespace

Geometry geometry_of(const Item& image, std::uint64_t width, std::uint64_t height) {
  Geometry shown{.width = width, .height = height};
  Turn turn;
  for (const auto& [type, data] : image.properties) {
    BoxFields fields(data);
    if (type == "clap") crop(fields, turn, shown);
    if (type == "imir") turn.mirror((fields.number(1) & 1U) != 0);
    if (type != "irot") continue;
    for (std::uint32_t left = fields.number(1) & 3U; left > 0; --left) turn.rotate_anticlockwise();
  }
  shown.orientation = turn.orientation();
  return shown;
}

}  // namespace grayhound::io::heif
