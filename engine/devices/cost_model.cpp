#include "engine/devices/cost_model.hpp"

#include <fmt/core.h>

#include <algorithm>

// The figures were measured on Hopper GPUs with 16 Xeon cores; see docs/performance.md.
namespace grayhound::engine {

// The margin keeps to the CPU where the two are close, since these figures are rough.
bool Estimate::gpu_pays() const { return with_gpu() < 0.85 * on_cpu; }

std::string Estimate::describe() const {
  if (on_cpu == 0) return "reading and writing bound this work, and the GPU would speed up neither";
  return fmt::format("about {:.2f} s on the CPU alone, and {:.2f} s with the GPU", on_cpu,
                     with_gpu());
}

Estimate estimate_arrays(Command command, unsigned cores, std::uint64_t bytes, bool counts_sliced) {
  const double core_counts = command == Command::sum                      ? 6e9
                             : command == Command::stats || counts_sliced ? 4e9
                                                                          : 1.4e9;
  constexpr double kCoreFeeds = 4e9, kLink = 43e9;
  const auto size = static_cast<double>(bytes);
  return {size / (core_counts * cores), size / std::min(kCoreFeeds * cores, kLink)};
}

JpegSpeeds expected_jpeg_speeds(Command command, unsigned cores) {
  if (command == Command::gray) return {20e6, std::min(0.7e9 * cores, 6e9)};
  return {30e6, std::min(1.5e9 * cores, 10e9)};
}

}  // namespace grayhound::engine
