// Sums of many results side by side, each in one machine word. Integers of up to 32 bits are added
// in 64. Floats of up to 32 bits are added in doubles, and a bound then shows that nothing was
// rounded. The caller must add the few results for which it does not in another way.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dispatch.hpp"
#include "cpu/axes.hpp"

namespace grayhound::cpu {

/// The sums of this many results stay in the first cache.
inline constexpr std::size_t kMostLanes = 1024;

/// What a lane of floats holds besides its sum.
struct LaneBounds {
  float magnitudes[kMostLanes];
  float smallest[kMostLanes];
};

/// Adds rows of neighbouring floats to the lanes, as LaneSums does, but in vectors. Gives the
/// number of lanes that it has taken, which is a multiple of 16.
std::size_t add_float_lanes(const std::byte* row, std::ptrdiff_t row_step, std::size_t rows,
                            std::size_t count, double* sums, LaneBounds& bounds);

template <class T>
class LaneSums {
 public:
  /// Adds up the pixels from `first` to `end` of `count` results. Those begin at `data`, and lie
  /// `step` bytes apart.
  LaneSums(const std::byte* data, std::ptrdiff_t step, std::size_t count, const IndexSpace& pixels,
           std::size_t first, std::size_t end) {
    std::fill_n(sums_, count, 0);
    std::fill_n(bounds_.magnitudes, count, 0);
    // With this, the bound is finite, and so no NaN or infinity passes it.
    std::fill_n(bounds_.smallest, count, std::numeric_limits<float>::max());
    pixels.for_each_run(first, end, [&](std::ptrdiff_t offset, std::size_t, std::size_t rows) {
      add_rows(data + offset, pixels.inner().stride, rows, step, count);
    });
  }

  /// Every partial sum is a multiple of the smallest element's last place, and a double holds 2^53
  /// of those. One bit of that is left for the rounding of the magnitudes' own sum.
  [[nodiscard]] bool is_exact(std::size_t i) const {
    constexpr auto kRoom = static_cast<double>(std::uint64_t{1} << (51 - kFractionBits<T>));
    return !kFloat || bounds_.magnitudes[i] <= bounds_.smallest[i] * kRoom;
  }

  [[nodiscard]] auto sum(std::size_t i) const { return sums_[i]; }

 private:
  static constexpr bool kFloat = !std::is_integral_v<T>;
  using Sum = std::conditional_t<kFloat, double, std::int64_t>;

  void add_rows(const std::byte* row, std::ptrdiff_t row_step, std::size_t rows,
                std::ptrdiff_t step, std::size_t count) {
    if constexpr (std::is_same_v<T, float>) {
      if (step == sizeof(T)) {
        const std::size_t done = add_float_lanes(row, row_step, rows, count, sums_, bounds_);
        return add_plainly(row + done * sizeof(T), row_step, rows, step, done, count - done);
      }
    }
    with_avx2([&] {
      // As a constant, the step lets the compiler load whole vectors.
      constexpr std::integral_constant<std::ptrdiff_t, sizeof(T)> kNeighbours;
      if (step == kNeighbours) return add_plainly(row, row_step, rows, kNeighbours, 0, count);
      add_plainly(row, row_step, rows, step, 0, count);
    });
  }

  void add_plainly(const std::byte* row, std::ptrdiff_t row_step, std::size_t rows, auto step,
                   std::size_t first, std::size_t count) {
    for (; rows > 0; --rows, row += row_step)
      add_row(row, step, count, sums_ + first, bounds_.magnitudes + first,
              bounds_.smallest + first);
  }

  static void add_row(const std::byte* __restrict row, auto step, std::size_t count,
                      Sum* __restrict sums, float* __restrict magnitudes,
                      float* __restrict smallest) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto value = load_addend<T>(row + static_cast<std::ptrdiff_t>(i) * step);
      sums[i] += value;
      if constexpr (kFloat) {
        const float magnitude = std::abs(value);
        magnitudes[i] += magnitude;
        // Taking 1 from the bits of zero gives a NaN, which is never the smaller.
        const auto below = bits_as<float>(bits_as<std::uint32_t>(magnitude) - 1);
        smallest[i] = below < smallest[i] ? below : smallest[i];
      }
    }
  }

  Sum sums_[kMostLanes];
  LaneBounds bounds_;
};

}  // namespace grayhound::cpu
