#include "io/formats/heif/layout.hpp"

#include <array>
#include <cmath>

namespace grayhound::io::heif {
namespace {

double fraction(BoxFields& fields) {
  const auto numerator = static_cast<std::int32_t>(fields.number(4));
  const std::uint32_t denominator = fields.number(4);
  if (denominator == 0) throw_damaged("its crop divides by zero");
  return static_cast<double>(numerator) / denominator;
}

/// Returns the start and the length of a crop. `offset` is from the centre of the axis to the
/// centre of the crop.
std::pair<std::uint64_t, std::uint64_t> crop_axis(double size, double offset, std::uint64_t axis) {
  const auto whole = static_cast<double>(axis);
  const double start = std::floor((whole - size) / 2 + offset);
  const double begin = std::max(start, 0.0), end = std::min(start + std::round(size), whole);
  if (begin >= end) throw_damaged("its crop lies outside the image");
  return {static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end - begin)};
}

Rectangle clean_aperture(BoxFields fields, Size whole) {
  const double width = fraction(fields), height = fraction(fields);
  const auto [left, columns] = crop_axis(width, fraction(fields), whole.width);
  const auto [top, rows] = crop_axis(height, fraction(fields), whole.height);
  return {left, top, columns, rows};
}

}  // namespace

Turn Turn::then(Turn next) const {
  if (transposed) std::swap(next.x_reversed, next.y_reversed);
  return {x_reversed != next.x_reversed, y_reversed != next.y_reversed,
          transposed != next.transposed};
}

Turn Turn::inverse() const { return transposed ? Turn{y_reversed, x_reversed, true} : *this; }

Size Turn::of(Size size) const { return transposed ? Size{size.height, size.width} : size; }

Rectangle Turn::of(Rectangle part, Size whole) const {
  if (x_reversed) part.left = whole.width - part.left - part.width;
  if (y_reversed) part.top = whole.height - part.top - part.height;
  return transposed ? Rectangle{part.top, part.left, part.height, part.width} : part;
}

int Turn::orientation() const {
  constexpr std::array kOrientations{1, 2, 4, 3, 5, 8, 6, 7};
  return kOrientations.at((x_reversed ? 1 : 0) + (y_reversed ? 2 : 0) + (transposed ? 4 : 0));
}

void Layout::transform(std::span<const IsoBox> transforms) {
  constexpr Turn kAnticlockwise{.x_reversed = true, .transposed = true};
  for (const auto& [type, data] : transforms) {
    BoxFields fields(data);
    if (type == "clap") {
      crop(turn.inverse().of(clean_aperture(fields, upright_size()), upright_size()));
    } else if (type == "imir") {
      const bool left_to_right = (fields.number(1) & 1U) != 0;
      turn = turn.then({.x_reversed = left_to_right, .y_reversed = !left_to_right});
    } else if (type == "irot") {
      for (std::uint32_t left = fields.number(1) & 3U; left > 0; --left)
        turn = turn.then(kAnticlockwise);
    }
  }
}

void Layout::store_for(Turn wanted) {
  const Turn change = turn.then(wanted.inverse());
  for (Tile& tile : tiles) {
    tile.target = change.of(tile.target, size);
    tile.turn = tile.turn.then(change);
  }
  size = change.of(size);
  turn = wanted;
}

void Layout::crop(const Rectangle& part) {
  std::vector<Tile> kept;
  for (Tile tile : tiles) {
    const Rectangle old = tile.target;
    const std::uint64_t left = std::max(old.left, part.left), top = std::max(old.top, part.top);
    const std::uint64_t right = std::min(old.left + old.width, part.left + part.width);
    const std::uint64_t bottom = std::min(old.top + old.height, part.top + part.height);
    if (left >= right || top >= bottom) continue;
    tile.target = {left - part.left, top - part.top, right - left, bottom - top};
    const Rectangle inner = tile.turn.inverse().of(
        {left - old.left, top - old.top, right - left, bottom - top}, {old.width, old.height});
    tile.source = {tile.source.left + inner.left, tile.source.top + inner.top, inner.width,
                   inner.height};
    kept.push_back(tile);
  }
  tiles = std::move(kept);
  size = {part.width, part.height};
}

}  // namespace grayhound::io::heif
