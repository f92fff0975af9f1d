#include "app/run/cost_model.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace grayhound::app {
namespace {

/// Seconds for a piece of work.
struct Estimate {
  double on_cpu;
  double on_gpu;  ///< Once that has started.
  double start;
  double end;

  /// The CPU works alone while the GPU starts, and the GPU's end is paid however little it did.
  [[nodiscard]] double with_gpu() const {
    return on_cpu <= start ? on_cpu + end : start + (1 - start / on_cpu) * on_gpu + end;
  }

  /// The margin keeps to the CPU where the two are close, since these figures are rough.
  [[nodiscard]] bool pays() const { return with_gpu() < 0.85 * on_cpu; }
};

// The figures were measured on an H200 with 16 Xeon cores; see docs/performance.md.
Estimate for_arrays(const Workload& work) {
  const double core_counts = work.command == Command::sum ? 6e9 : work.counts_sliced ? 4e9 : 1.4e9;
  constexpr double kCoreFeeds = 4e9, kLink = 43e9;
  const auto bytes = static_cast<double>(work.array_bytes);
  return {bytes / (core_counts * work.cores), bytes / std::min(kCoreFeeds * work.cores, kLink), 0.3,
          0.15};
}

Estimate for_jpeg(const Workload& work) {
  const bool encodes = work.command == Command::gray;
  const double core_decodes = encodes ? 16e6 : 28e6;
  const double core_feeds = encodes ? 200e6 : 600e6;
  constexpr double kHardwareBytes = 2e9;
  const double hardware_files = encodes ? 12e3 : 28e3;
  const auto bytes = static_cast<double>(work.jpeg_bytes);
  const auto files = static_cast<double>(work.jpeg_files);
  return {
      bytes / (core_decodes * work.cores),
      std::max({bytes / (core_feeds * work.cores), bytes / kHardwareBytes, files / hardware_files}),
      1.0, 0.4};
}

}  // namespace

Verdict weigh_devices(const Workload& workload) {
  if (workload.array_bytes == 0 && workload.jpeg_bytes == 0) {
    return {false, false,
            "reading and writing bound this work, and the GPU would speed up neither"};
  }
  const Estimate arrays = for_arrays(workload);
  const Estimate jpeg = for_jpeg(workload);
  const Estimate& larger = arrays.on_cpu > jpeg.on_cpu ? arrays : jpeg;
  return {arrays.pays(), jpeg.pays(),
          fmt::format("about {:.2f} s on the CPU alone, and {:.2f} s with the GPU", larger.on_cpu,
                      larger.with_gpu())};
}

}  // namespace grayhound::app
