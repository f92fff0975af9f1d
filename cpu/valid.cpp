#include <algorithm>
#include <limits>

#include "core/dispatch.hpp"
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
  if constexpr (sizeof(T) > 1 && std::is_arithmetic_v<T>) {
    const hn::ScalableTag<T> tag;
    using Limits = std::numeric_limits<T>;
    const T outside = low > Limits::lowest() ? Limits::lowest() : Limits::max();
    const auto lows = hn::Set(tag, low), highs = hn::Set(tag, high);
    // Files have at most two fills as a rule. Without any, a number outside the limits stands in.
    const auto first = hn::Set(tag, fills.empty() ? outside : fills.front());
    const auto second = hn::Set(tag, fills.empty() ? outside : fills.back());
    for (; fills.size() <= 2 && done + hn::Lanes(tag) <= size; done += hn::Lanes(tag)) {
      __builtin_prefetch(data + done + 2048 / sizeof(T));
      const auto values = hn::LoadU(tag, data + done);
      const auto is_missing = hn::Or(hn::Or(hn::Lt(values, lows), hn::Gt(values, highs)),
                                     hn::Or(hn::Eq(values, first), hn::Eq(values, second)));
      // Missing values tend to lie together, so most vectors need no compressing.
      if (hn::AllFalse(tag, is_missing)) {
        hn::StoreU(values, tag, to + kept);
        kept += hn::Lanes(tag);
      } else if (!hn::AllTrue(tag, is_missing)) {
        // A compressing store is very slow on some processors, so the vector is compressed first.
        hn::StoreU(hn::Compress(values, hn::Not(is_missing)), tag, to + kept);
        kept += hn::CountTrue(tag, hn::Not(is_missing));
      }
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
