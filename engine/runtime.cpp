#include "engine/runtime.hpp"

#include "engine/run/machine.hpp"
#include "engine/run/worker.hpp"

namespace grayhound::engine {
namespace {

/// The ranks on one machine share its cores and its memory.
unsigned local_processes(const Cluster* cluster) {
  return cluster != nullptr ? cluster->local_size : 1;
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options, Cluster* ranks, Accelerator::Log log)
    : device(options.device.value_or(DeviceChoice{})),
      threads(threads_within_limits(options.threads ? *options.threads
                                                    : usable_cores(local_processes(ranks)))),
      memory(options.memory ? *options.memory : usable_memory() / 2 / local_processes(ranks)),
      cluster(ranks),
      budget(memory),
      accelerator(threads, std::move(log)),
      pool(threads) {
  for (unsigned number = 0; number < threads; ++number)
    workers.push_back(std::make_unique<Worker>(*this, number));
}

Runtime::~Runtime() = default;

}  // namespace grayhound::engine
