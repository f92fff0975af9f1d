#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

// Chooses among Highway's targets at run time. Highway's own chooser lives in its shared library,
// whose start-up code calibrates a timer for 6 ms: four times our whole start.
namespace grayhound::cpu {

enum class SimdTarget : std::uint8_t { baseline, sse4, avx2, avx512 };

/// The targets that this processor runs, best first.
std::vector<SimdTarget> supported_targets();

std::string_view name_of(SimdTarget target);

/// The best one, unless a test has stored another.
std::atomic<SimdTarget>& current_target();

template <class Function>
Function* choose(Function* baseline, std::type_identity_t<Function>* sse4,
                 std::type_identity_t<Function>* avx2, std::type_identity_t<Function>* avx512) {
  Function* const versions[] = {baseline, sse4, avx2, avx512};
  Function* const chosen = versions[static_cast<int>(current_target().load())];
  // Highway leaves out the targets below the one that the compiler's flags promise.
  return chosen != nullptr ? chosen : baseline;
}

#ifdef __x86_64__
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] void compiled_for_avx2(const auto& work) { work(); }
#endif

/// Runs plain code with the wider vectors and the cheaper shifts of that target, where it can.
/// Nothing is fused, so the result has the same bits.
void with_avx2(const auto& work) {
#ifdef __x86_64__
  if (current_target() >= SimdTarget::avx2) return compiled_for_avx2(work);
#endif
  work();
}

}  // namespace grayhound::cpu

#define GRAYHOUND_DISPATCH(function)                                     \
  cpu::choose(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_SSE4(function), \
              HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))
