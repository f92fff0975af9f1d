#pragma once

#include <cstdint>
#include <string>

#include "engine/request.hpp"

// What --device auto expects of the devices before it has seen them work.
namespace grayhound::engine {

/// What CUDA adds to a process.
inline constexpr double kGpuStartSeconds = 0.3;
inline constexpr double kGpuEndSeconds = 0.1;

/// Seconds for a piece of work.
struct Estimate {
  double on_cpu = 0;
  double on_gpu = 0;  ///< Once that has started.

  [[nodiscard]] double with_gpu() const { return kGpuStartSeconds + on_gpu + kGpuEndSeconds; }
  [[nodiscard]] bool gpu_pays() const;
  [[nodiscard]] std::string describe() const;
};

/// For files that are summed or counted as they are. `counts_sliced` says that the CPU has the
/// faster of its two histogram kernels.
Estimate estimate_arrays(Command command, unsigned cores, std::uint64_t bytes, bool counts_sliced);

/// Bytes of JPEG a second.
struct JpegSpeeds {
  double core;
  double gpu;
};

JpegSpeeds expected_jpeg_speeds(Command command, unsigned cores);

}  // namespace grayhound::engine
