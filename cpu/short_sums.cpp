// Sums of few elements each, for which a window's fixed cost would outweigh the adding. The few
// results that a lane cannot hold exactly are read again as a tile.
#include <algorithm>

#include "cpu/axes.hpp"
#include "cpu/lane_sums.hpp"

namespace grayhound::cpu {
namespace {

// Beyond these lengths, other kernels are quicker.
constexpr std::size_t kMostColumnPixels = 4095;
constexpr std::size_t kMostRowPixels = 32;
// Rows are not read in the order of memory, so this many must stay in the first cache.
constexpr std::size_t kMostRows = 128;

/// The results lie `offset` bytes from the walk's data, within one run of its innermost kept axis.
template <class T>
void write_run(const AxisWalk& walk, std::ptrdiff_t offset, Tile tile, const Figures& out) {
  const std::size_t count = tile.end - tile.first;
  const LaneSums<T> sums(walk.data + offset, walk.results.inner().stride, count, walk.pixels, 0,
                         tile.end_pixel);
  // A column that is read alone costs as much as this many in a tile.
  constexpr std::size_t kCostAlone = 8;
  std::size_t inexact = 0;
  for (std::size_t i = 0; i < count; ++i) inexact += sums.is_exact(i) ? 0 : 1;
  if (inexact * kCostAlone > count) return write_tile_figures(walk, tile, out);
  walk.indices.for_each_run(
      tile.first, tile.end, [&](std::ptrdiff_t index, std::size_t first, std::size_t run) {
        const std::ptrdiff_t stride = walk.indices.inner().stride;
        for (std::size_t place = first; place < first + run; ++place, index += stride) {
          if (inexact == 0 || sums.is_exact(place - tile.first)) {
            out.sum[index] = bits_as<std::int64_t>(sums.sum(place - tile.first));
          } else {
            write_tile_figures(walk, {place, place + 1, 0, tile.end_pixel}, out);
          }
        }
      });
}

}  // namespace

bool has_short_sums(const AxisWalk& walk) {
  return size_of(walk.type) <= 4 &&
         walk.pixels.size() <= (walk.neighbours() == 1 ? kMostRowPixels : kMostColumnPixels);
}

void write_short_sums(const AxisWalk& walk, Tile tile, const Figures& out) {
  const std::ptrdiff_t step = walk.results.inner().stride;
  const std::size_t lanes = walk.neighbours() == 1 ? kMostRows : kMostLanes;
  const auto write_all = [&]<class T>(T) {
    if constexpr (sizeof(T) <= 4) {
      walk.results.for_each_run(
          tile.first, tile.end, [&](std::ptrdiff_t offset, std::size_t first, std::size_t count) {
            for (std::size_t done = 0; done < count; done += lanes) {
              const std::size_t end = first + std::min(done + lanes, count);
              write_run<T>(walk, offset + static_cast<std::ptrdiff_t>(done) * step,
                           {first + done, end, 0, tile.end_pixel}, out);
            }
          });
    }
  };
  if (walk.boolean) return write_all(bool{});
  visit_dtype(walk.type, write_all);
}

}  // namespace grayhound::cpu
