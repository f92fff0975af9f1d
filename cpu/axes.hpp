#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "core/axis_walk.hpp"
#include "core/figures.hpp"

// Exact sums and statistics along any axes, on one core. The elements need no alignment.
namespace grayhound::cpu {

/// This many neighbouring results are read side by side, and their sums stay in the cache.
inline constexpr std::size_t kMostTileColumns = 256;

/// The results from the place `first` to `end`, and some of the elements of each.
struct Tile {
  std::size_t first, end;
  std::size_t first_pixel, end_pixel;
};

template <class T>
Addend<T> load_addend(const std::byte* address) {
  KeyOf<T> bits = 0;
  std::memcpy(&bits, address, sizeof bits);
  return addend_of<T>(bits);
}

/// Writes the figures of a tile that has all the elements of its results.
void write_tile_figures(const AxisWalk& walk, Tile tile, const Figures& out);

/// Whether write_short_sums() takes the walk. It does the same as write_tile_figures() for plain
/// sums, but sooner.
bool has_short_sums(const AxisWalk& walk);
void write_short_sums(const AxisWalk& walk, Tile tile, const Figures& out);

/// Adds to `totals`, which has an entry for each result of the tile, and carries their limbs.
/// Without `squares`, only the sums are added.
void add_tile_moments(const AxisWalk& walk, Tile tile, bool squares, std::span<Moments> totals);

/// Whether add_float_columns() takes the walk. It does the same as add_tile_moments(), but sooner.
bool has_float_columns(const AxisWalk& walk);
void add_float_columns(const AxisWalk& walk, Tile tile, bool squares, std::span<Moments> totals);

}  // namespace grayhound::cpu
