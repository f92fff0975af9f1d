#pragma once

#include <cstdint>
#include <string>

#include "app/options.hpp"

// The one place that decides --device auto.
namespace grayhound::app {

struct Workload {
  Command command = Command::sum;
  unsigned cores = 1;
  std::uint64_t array_bytes = 0;  ///< In files that are summed or counted as they are.
  std::uint64_t jpeg_bytes = 0;   ///< In files that the GPU could decode.
  std::uint64_t jpeg_files = 0;
  bool counts_sliced = false;  ///< The CPU has the faster of its two histogram kernels.
};

struct Verdict {
  bool gpu_for_arrays = false;
  bool gpu_for_jpeg = false;
  std::string reason;
};

Verdict weigh_devices(const Workload& workload);

}  // namespace grayhound::app
