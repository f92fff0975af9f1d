// The engine is a library, and this is where a client starts. The client makes one Runtime, which
// owns the threads, the memory budget and the devices. It then describes some work in a Request,
// has make_plan() turn that into jobs, and runs them with run_jobs() or measure(). The engine
// prints nothing: each job gives an Outcome. A Runtime serves any number of runs, one after
// another.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "engine/cluster/cluster.hpp"
#include "engine/devices/accelerator.hpp"
#include "engine/plan/plan.hpp"
#include "engine/run/memory_budget.hpp"
#include "engine/run/thread_pool.hpp"

namespace grayhound::engine {

struct DeviceChoice {
  enum class Kind : std::uint8_t { automatic, cpu, gpu };
  Kind kind = Kind::automatic;
  std::optional<int> index;
};

/// What is not given is this process's share of the machine.
struct RuntimeOptions {
  std::optional<DeviceChoice> device;
  std::optional<unsigned> threads;
  std::optional<std::uint64_t> memory;
};

/// How far a run has got. Any thread may read it.
struct Progress {
  std::atomic<std::uint64_t> files = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

class Worker;

class Runtime {
 public:
  /// `ranks` is null for a single process. Otherwise it must outlive the runtime.
  Runtime(const RuntimeOptions& options, Cluster* ranks, Accelerator::Log log);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  [[nodiscard]] bool requires_gpu() const { return device.kind == DeviceChoice::Kind::gpu; }

  /// Any thread may set `is_asked_to_stop`. The work in progress calls this, and so ends soon
  /// after.
  void stop_if_asked() const {
    if (is_asked_to_stop) throw std::runtime_error("the work was stopped");
  }

  std::atomic<bool> is_asked_to_stop = false;
  const DeviceChoice device;
  const unsigned threads;
  const std::uint64_t memory;
  Cluster* const cluster;

  /// This is the part of the memory that the jobs of the current run share.
  MemoryBudget budget;
  Accelerator accelerator;
  Progress progress;
  /// There is one for each thread of the pool.
  std::vector<std::unique_ptr<Worker>> workers;
  ThreadPool pool;
};

/// All that a run needs.
struct Context {
  const Request& request;
  const Plan& plan;
  Runtime& runtime;
  /// Calls `reading` once, and may watch the progress meanwhile. Some work takes several readings.
  std::function<void(const std::function<void()>& reading)> watch;
  /// The ranks that share the jobs, or null if this process does them all.
  Cluster* cluster = runtime.cluster;

  /// Whether this is the process that gets the outcomes and the results.
  [[nodiscard]] bool reports() const { return cluster == nullptr || cluster->rank == 0; }
};

}  // namespace grayhound::engine
