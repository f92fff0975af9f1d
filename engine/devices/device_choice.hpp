#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/devices/jpeg_rates.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::engine {

/// The jobs that a GPU may decode.
struct JpegJobs {
  std::vector<bool> by_index;
  /// Absent where the GPU is required, and so takes all that it can.
  std::optional<JpegRates> rates;
};

/// Starts the GPU if the user asks for it, or in the background if it will pay for these jobs.
/// Returns nothing if no GPU will decode any of them, now or later. `memory` is the run's budget.
std::optional<JpegJobs> choose_device(const Context& context, const Operation& operation,
                                      std::span<const Assignment> jobs, unsigned workers,
                                      std::uint64_t memory);

}  // namespace grayhound::engine
