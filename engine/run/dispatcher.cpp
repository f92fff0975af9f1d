#include "engine/run/dispatcher.hpp"

#include <algorithm>

#include "engine/cluster/rank_results.hpp"
#include "engine/devices/device_choice.hpp"
#include "engine/devices/jpeg_feeder.hpp"
#include "engine/plan/assign.hpp"
#include "engine/run/machine.hpp"
#include "io/codec_threads.hpp"

namespace grayhound::engine {
namespace {

// For the outcomes that wait for an earlier one.
constexpr std::size_t kWaitingBytes = std::size_t{48} << 20U;

// Outcomes up to this size are a fixed cost of each thread, which the memory budget leaves out.
constexpr std::size_t kSmallOutcomeBytes = std::size_t{256} << 10U;

class Dispatcher {
 public:
  Dispatcher(const Context& context, const Operation& operation, std::span<const Assignment> jobs,
             std::optional<JpegJobs> jpegs, Resources& resources, Schedule& schedule)
      : context_(context),
        operation_(operation),
        jobs_(jobs),
        resources_(resources),
        schedule_(schedule) {
    if (!jpegs || !operation.jpeg) return;
    feeder_.emplace(
        context, *operation.jpeg, jobs, std::move(*jpegs), schedule,
        JpegFeeder::Callbacks{
            [this](Worker& worker, std::size_t index) { process(worker, index); },
            [this](std::size_t index, Outcome outcome) { finish(index, std::move(outcome), 0); }});
  }

  bool step(Worker& worker) {
    auto index = schedule_.take_handed_back();
    if (!index && feeder_) return feeder_->step(worker);
    if (!index) index = schedule_.take([](std::size_t) { return true; });
    if (index) process(worker, *index);
    return index.has_value();
  }

 private:
  [[nodiscard]] const Job& job_at(std::size_t index) const {
    return context_.plan.jobs[jobs_[index].job];
  }

  /// Returns false if the GPU failed, and the work may be done again without it.
  bool surviving_gpu(const auto& action) {
    try {
      action();
      return true;
    } catch (const DeviceError& error) {
      if (resources_.accelerator.setup().required) throw;
      resources_.accelerator.give_up(error);
      return false;
    }
  }

  void process(Worker& worker, std::size_t index) {
    const Job& job = job_at(index);
    worker.part = jobs_[index].part;
    worker.job_bytes = job.status.size;
    worker.reported_bytes = 0;
    const io::CodecThreads threads(resources_.pool.size(), jobs_.size(),
                                   [&](unsigned helpers, const auto& loop) {
                                     resources_.pool.share(worker.number, helpers, loop);
                                   });
    Outcome outcome;
    const auto work = [&] {
      outcome = attempt([&] {
        if (!job.error.empty()) throw FileError(job.error);
        Outcome done = operation_.process(job, worker);
        // Ranks that see other sizes would leave a gap between their parts, or overlap.
        if (worker.part.count > 1 && !job.source.member &&
            io::status_of(job.source.name).size != job.status.size)
          throw FileError("the file changed size while it was being read");
        return done;
      });
    };
    if (!surviving_gpu(work)) work();
    finish(index, std::move(outcome), worker.reported_bytes);
  }

  void finish(std::size_t index, Outcome outcome, std::uint64_t reported_bytes) {
    const std::uint64_t size = job_at(index).status.size;
    ++resources_.progress.files;
    resources_.progress.bytes += size - std::min(size, reported_bytes);
    if (schedule_.finish(index, std::move(outcome))) return resources_.pool.stop();
    resources_.pool.wake();
  }

  const Context& context_;
  const Operation& operation_;
  std::span<const Assignment> jobs_;
  Resources& resources_;
  Schedule& schedule_;
  std::optional<JpegFeeder> feeder_;
};

/// Runs one process's jobs. `deliver` gets the outcomes in order, by their index in `jobs`.
void dispatch_jobs(const Context& context, const Operation& operation,
                   std::span<const Assignment> jobs, Progress& progress,
                   const Schedule::Deliver& deliver) {
  const std::uint64_t memory =
      context.memory() - std::min(operation.table_bytes, context.memory() / 3 * 2);
  unsigned threads = context.threads();
  if (operation.outcome_bytes > kSmallOutcomeBytes)
    threads = std::clamp<std::uint64_t>(memory / operation.outcome_bytes, 1, threads);
  std::optional<JpegJobs> jpegs = choose_device(context, operation, jobs, threads, memory);
  if (jobs.empty()) return;

  Resources resources{ThreadPool(threads), MemoryBudget(memory), context.accelerator, progress, {}};
  for (unsigned i = 0; i < threads; ++i)
    resources.workers.push_back(std::make_unique<Worker>(resources, i));
  Schedule schedule(jobs.size(), kWaitingBytes, deliver);
  Dispatcher dispatcher(context, operation, jobs, std::move(jpegs), resources, schedule);
  resources.pool.run(static_cast<unsigned>(std::min<std::size_t>(jobs.size(), threads)),
                     [&](unsigned number) { return dispatcher.step(*resources.workers[number]); });
}

}  // namespace

unsigned Context::threads() const {
  return threads_within_limits(request.threads ? *request.threads
                                               : usable_cores(local_rank ? local_rank->count : 1));
}

std::uint64_t Context::memory() const {
  return request.memory ? *request.memory
                        : usable_memory() / 2 / (local_rank ? local_rank->count : 1);
}

Tally run_jobs(const Context& context, const Operation& operation,
               const Schedule::Deliver& deliver) {
  const auto dispatch = [&](std::span<const Assignment> jobs, const Schedule::Deliver& take) {
    context.watch(
        [&](Progress& progress) { dispatch_jobs(context, operation, jobs, progress, take); });
  };
  if (Cluster* const cluster = context.cluster) {
    const std::vector<Assignment> jobs =
        assign_jobs(context.request, context.plan, cluster->rank, cluster->size);
    RankResults results(*cluster, operation.delivers_counts);
    dispatch(jobs, [&](std::size_t index, Outcome&& outcome) {
      results.add(jobs[index], std::move(outcome));
    });
    return results.merge(context.plan.jobs.size(), deliver);
  }
  Tally total;
  dispatch(all_jobs(context.plan), [&](std::size_t job, Outcome&& outcome) {
    total += outcome.tally;
    total.count_listed();
    deliver(job, std::move(outcome));
  });
  return total;
}

}  // namespace grayhound::engine
