#include "core/dispatch.hpp"

#include <array>

namespace grayhound::cpu {

std::vector<SimdTarget> supported_targets() {
  std::vector<SimdTarget> targets;
#ifdef __x86_64__
  __builtin_cpu_init();
  // Each line lists what Highway compiles that target with. F16C came before AVX2 everywhere.
  const bool sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
                    __builtin_cpu_supports("aes");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (avx512) targets.push_back(SimdTarget::avx512);
  if (avx2) targets.push_back(SimdTarget::avx2);
  if (sse4) targets.push_back(SimdTarget::sse4);
#endif
  targets.push_back(SimdTarget::baseline);
  return targets;
}

std::string_view name_of(SimdTarget target) {
  constexpr std::array<std::string_view, 4> kNames{"baseline", "SSE4", "AVX2", "AVX-512"};
  return kNames.at(static_cast<std::size_t>(target));
}

std::atomic<SimdTarget>& current_target() {
  static std::atomic<SimdTarget> target = supported_targets().front();
  return target;
}

}  // namespace grayhound::cpu
