#include "cpu/lane_sums.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/lane_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kFloatsInLine = 16;

/// A lane's sums stay in registers for all the rows. The hardware cannot follow several short rows
/// at once, so the memory that lies `ahead` bytes further is fetched meanwhile.
template <int Rows>
void add_rows(const std::byte* row, std::ptrdiff_t row_step, std::ptrdiff_t ahead,
              std::size_t count, double* sums, LaneBounds& bounds) {
  const hn::CappedTag<float, kFloatsInLine> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  const hn::Half<decltype(floats)> halves;
  const hn::Rebind<double, decltype(halves)> doubles;
  const std::size_t half = hn::Lanes(halves);
  for (std::size_t i = 0; i < count; i += 2 * half) {
    auto lower = hn::LoadU(doubles, sums + i), upper = hn::LoadU(doubles, sums + i + half);
    auto magnitudes = hn::LoadU(floats, bounds.magnitudes + i);
    // Magnitudes have the order of their bits, in which zero less 1 is the greatest.
    auto smallest = hn::BitCast(words, hn::LoadU(floats, bounds.smallest + i));
    const std::byte* at = row + i * sizeof(float);
    for (int r = 0; r < Rows; ++r, at += row_step) {
      __builtin_prefetch(at + ahead, 0, 2);
      const auto* const values = reinterpret_cast<const float*>(at);
      lower = hn::Add(lower, hn::PromoteTo(doubles, hn::LoadU(halves, values)));
      upper = hn::Add(upper, hn::PromoteTo(doubles, hn::LoadU(halves, values + half)));
      const auto magnitude = hn::Abs(hn::LoadU(floats, values));
      magnitudes = hn::Add(magnitudes, magnitude);
      smallest = hn::Min(smallest, hn::Sub(hn::BitCast(words, magnitude), hn::Set(words, 1)));
    }
    hn::StoreU(lower, doubles, sums + i);
    hn::StoreU(upper, doubles, sums + i + half);
    hn::StoreU(magnitudes, floats, bounds.magnitudes + i);
    hn::StoreU(hn::BitCast(floats, smallest), floats, bounds.smallest + i);
  }
}

std::size_t add_float_lanes_on_target(const std::byte* row, std::ptrdiff_t row_step,
                                      std::size_t rows, std::size_t count, double* sums,
                                      LaneBounds& bounds) {
  // A vector of one lane has no halves.
  if (HWY_TARGET == HWY_SCALAR) return 0;
  constexpr int kRows = 4;
  count -= count % kFloatsInLine;
  for (; rows >= kRows; rows -= kRows, row += kRows * row_step) {
    const std::ptrdiff_t ahead = rows >= std::size_t{2} * kRows ? kRows * row_step : 0;
    add_rows<kRows>(row, row_step, ahead, count, sums, bounds);
  }
  for (; rows > 0; --rows, row += row_step) add_rows<1>(row, row_step, 0, count, sums, bounds);
  return count;
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

std::size_t add_float_lanes(const std::byte* row, std::ptrdiff_t row_step, std::size_t rows,
                            std::size_t count, double* sums, LaneBounds& bounds) {
  return GRAYHOUND_DISPATCH(add_float_lanes_on_target)(row, row_step, rows, count, sums, bounds);
}

}  // namespace grayhound::cpu
#endif
