#include <algorithm>

#include "cpu/dispatch.hpp"
#include "cpu/kernels.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/valid.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Removes missing numbers from a run in one pass, which needs no marks.
HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
std::size_t copy_valid_of(const MissingNumbers& missing, const T* data, std::size_t size, T* to) {
  using Wide = Widened<T>;
  const auto [low, high] = missing.limits<Wide>();
  const std::vector<Wide> fills(missing.fills.begin(), missing.fills.end());
  std::size_t done = 0, kept = 0;
  if constexpr (sizeof(T) >= 4) {
    const hn::ScalableTag<T> tag;
    const auto lows = hn::Set(tag, low), highs = hn::Set(tag, high);
    for (; done + hn::Lanes(tag) <= size; done += hn::Lanes(tag)) {
      __builtin_prefetch(data + done + 2048 / sizeof(T));
      const auto values = hn::LoadU(tag, data + done);
      auto is_missing = hn::Or(hn::Lt(values, lows), hn::Gt(values, highs));
      for (const T fill : fills)
        is_missing = hn::Or(is_missing, hn::Eq(values, hn::Set(tag, fill)));
      // A compressing store is very slow on some processors, so the vector is compressed first.
      const auto is_kept = hn::Not(is_missing);
      hn::StoreU(hn::Compress(values, is_kept), tag, to + kept);
      kept += hn::CountTrue(tag, is_kept);
    }
  }
  for (; done < size; ++done) {
    const Wide value = widen(data[done]);
    to[kept] = data[done];
    kept += value < low || value > high || std::ranges::count(fills, value) > 0 ? 0 : 1;
  }
  return kept;
}

std::size_t copy_valid_on_target(const MissingNumbers& missing, const void* data,
                                 std::size_t elements, void* to) {
  return visit_dtype(missing.type, [&]<class T>(T) {
    return copy_valid_of(missing, static_cast<const T*>(data), elements, static_cast<T*>(to));
  });
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

std::size_t copy_valid(const MissingNumbers& missing, const void* data, std::size_t elements,
                       void* to) {
  return GRAYHOUND_DISPATCH(copy_valid_on_target)(missing, data, elements, to);
}

}  // namespace grayhound::cpu
#endif
