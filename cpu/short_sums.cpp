// Sums of few elements each, for which a window's fixed cost would outweigh the adding. Integers of
// up to 32 bits are added in 64. Floats of up to 32 bits are added in doubles, and a bound then
// shows that nothing was rounded. The few results for which it does not are read again as a tile.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cpu/axes.hpp"

namespace grayhound::cpu {
namespace {

// This many results are added side by side, which vectorises where they are neighbours.
constexpr std::size_t kSideBySide = 256;
// Beyond these lengths, a window is quicker.
constexpr std::size_t kMostColumnPixels = 512;
constexpr std::size_t kMostRowPixels = 32;

template <class T>
class ShortSums {
 public:
  explicit ShortSums(std::size_t count) {
    std::fill_n(sums_.begin(), count, 0);
    std::fill_n(magnitudes_.begin(), count, 0);
    // With this, the bound is finite, and so no NaN or infinity passes it.
    std::fill_n(smallest_.begin(), count, std::numeric_limits<float>::max());
  }

  /// Adds one element to each of the first `count` results. The elements lie `step` bytes apart.
  void add(const std::byte* __restrict elements, auto step, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto value = load_addend<T>(elements + static_cast<std::ptrdiff_t>(i) * step);
      sums_[i] += value;
      if constexpr (kFloat) {
        const float magnitude = std::abs(value);
        magnitudes_[i] += magnitude;
        // Taking 1 from the bits of zero gives a NaN, which is never the smaller.
        const auto below = bits_as<float>(bits_as<std::uint32_t>(magnitude) - 1);
        smallest_[i] = below < smallest_[i] ? below : smallest_[i];
      }
    }
  }

  /// Every partial sum is a multiple of the smallest element's last place, and a double holds 2^53
  /// of those. One bit of that is left for the rounding of the magnitudes' own sum.
  [[nodiscard]] bool is_exact(std::size_t i) const {
    constexpr auto kRoom = static_cast<double>(std::uint64_t{1} << (51 - kFractionBits<T>));
    return !kFloat || magnitudes_[i] <= smallest_[i] * kRoom;
  }

  [[nodiscard]] std::int64_t figure(std::size_t i) const { return bits_as<std::int64_t>(sums_[i]); }

 private:
  static constexpr bool kFloat = !std::is_integral_v<T>;

  std::array<std::conditional_t<kFloat, double, std::int64_t>, kSideBySide> sums_;
  std::array<float, kSideBySide> magnitudes_;
  std::array<float, kSideBySide> smallest_;
};

/// The results lie `offset` bytes from the walk's data, within one run of its innermost kept axis.
template <class T>
void write_run(const AxisWalk& walk, std::ptrdiff_t offset, Tile tile, const Figures& out) {
  const std::size_t count = tile.end - tile.first;
  const std::ptrdiff_t step = walk.results.inner().stride;
  ShortSums<T> sums(count);
  for (std::size_t pixel = 0; pixel < tile.end_pixel; ++pixel) {
    const std::byte* const elements = walk.data + offset + walk.pixels.offset_of(pixel);
    if (step == sizeof(T)) {
      sums.add(elements, std::integral_constant<std::ptrdiff_t, sizeof(T)>{}, count);
    } else {
      sums.add(elements, step, count);
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t place = tile.first + i;
    if (sums.is_exact(i)) {
      out.sum[walk.indices.offset_of(place)] = sums.figure(i);
    } else {
      write_tile_figures(walk, {place, place + 1, 0, tile.end_pixel}, out);
    }
  }
}

}  // namespace

bool has_short_sums(const AxisWalk& walk) {
  return size_of(walk.type) <= 4 &&
         walk.pixels.size() <= (walk.neighbours() == 1 ? kMostRowPixels : kMostColumnPixels);
}

void write_short_sums(const AxisWalk& walk, Tile tile, const Figures& out) {
  const std::ptrdiff_t step = walk.results.inner().stride;
  const auto write_all = [&]<class T>(T) {
    if constexpr (sizeof(T) <= 4) {
      walk.results.for_each_run(
          tile.first, tile.end, [&](std::ptrdiff_t offset, std::size_t first, std::size_t count) {
            for (std::size_t done = 0; done < count; done += kSideBySide) {
              const std::size_t end = first + std::min(done + kSideBySide, count);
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
