#pragma once

#include <atomic>
#include <optional>

#include "engine/devices/accelerator.hpp"
#include "engine/plan/plan.hpp"

namespace grayhound::engine {

/// How far a run has got. Any thread may read it.
struct Progress {
  std::atomic<std::uint64_t> files = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

/// One of several processes that share a machine's cores, memory and GPUs.
struct LocalRank {
  unsigned index;
  unsigned count;
};

/// All that the engine runs with.
struct Context {
  const Request& request;
  const Plan& plan;
  Accelerator& accelerator;
  std::optional<LocalRank> local_rank;
};

}  // namespace grayhound::engine
