#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "engine/cluster/cluster.hpp"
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
  Cluster* cluster = nullptr;  ///< It is null for a single process.
  /// Calls `reading` once, and may watch the progress meanwhile. A run can have several readings.
  std::function<void(const std::function<void(Progress&)>& reading)> watch;

  /// Whether this is the process that gets the outcomes and the results.
  [[nodiscard]] bool reports() const { return cluster == nullptr || cluster->rank == 0; }
  /// These two give this process's share of the machine, unless the request names others.
  [[nodiscard]] unsigned threads() const;
  [[nodiscard]] std::uint64_t memory() const;
};

}  // namespace grayhound::engine
