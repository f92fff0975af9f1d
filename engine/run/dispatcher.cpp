#include "engine/run/dispatcher.hpp"

#include <algorithm>
#include <thread>

#include "engine/cluster/rank_results.hpp"
#include "engine/devices/device_choice.hpp"
#include "engine/plan/assign.hpp"
#include "io/codec_threads.hpp"

// Every worker calls Dispatcher::step() until the run ends. A step takes jobs from the Schedule,
// which delivers their outcomes in order. Most jobs are processed on the worker that took them. If
// a GPU may decode images, a step may instead read files into a batch or finish the jobs of a batch
// that has come back, and the ImageRouter says which device is to get each file.
namespace grayhound::engine {
namespace {

// The outcomes that wait for an earlier one may hold this much.
constexpr std::size_t kWaitingBytes = std::size_t{48} << 20U;

// Outcomes up to this size are a fixed cost of each thread, which the memory budget leaves out.
constexpr std::size_t kSmallOutcomeBytes = std::size_t{256} << 10U;

class Dispatcher {
 public:
  Dispatcher(const Context& context, const Operation& operation, std::span<const Assignment> jobs,
             std::unique_ptr<ImageRouter> router, Schedule& schedule)
      : context_(context),
        operation_(operation),
        jobs_(jobs),
        router_(std::move(router)),
        schedule_(schedule) {}

  /// Does the most useful piece of work. Returns false if there is none for now.
  bool step(Worker& worker) {
    runtime_.stop_if_asked();
    auto index = schedule_.take_handed_back();
    if (!index && router_ && operation_.batch) return step_with_gpu(worker, *operation_.batch);
    if (!index) index = schedule_.take([](std::size_t) { return true; });
    if (index) process(worker, *index);
    return index.has_value();
  }

 private:
  using Fate = ImageRouter::Fate;

  [[nodiscard]] const Job& job_at(std::size_t index) const {
    return context_.plan.jobs[jobs_[index].job];
  }

  bool step_with_gpu(Worker& worker, const BatchOperation& batch) {
    router_->start_gpu_if_it_pays();
    // This is read first. Otherwise a start could end unseen after the pool was found empty.
    const bool starting = runtime_.accelerator.starting();
    if (collect(worker, batch, batches_.take_done()) || fill(batch, batches_.take_free()))
      return true;
    if (const auto index = schedule_.take(
            [&](std::size_t next) { return router_->take_for_cpu(next, starting); })) {
      const bool is_timed = router_->is_candidate(*index) && batch.reads(job_at(*index));
      const double start = router_->now();
      process(worker, *index);
      if (is_timed) router_->cpu_did(*index, router_->now() - start);
      return true;
    }
    if (collect(worker, batch, batches_.take_oldest())) return true;
    if (starting) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return starting;
  }

  /// Reads files into a batch, if there is one, and submits it. Returns whether it took any job.
  bool fill(const BatchOperation& batch, LoadedBatch* loaded) {
    using Added = LoadedBatch::Added;
    if (loaded == nullptr) return false;
    const auto wanted = [&](std::size_t next) {
      // Another kind of file is taken and handed back, so that it does not end the batch.
      if (!router_->is_candidate(next)) return !loaded->pictures.empty();
      // One worker finishes all pictures of a batch, so the last batches must be small.
      const auto unfinished = static_cast<std::size_t>(
          std::ranges::count_if(loaded->pictures, &LoadedBatch::Picture::needs_cpu));
      return unfinished <= (jobs_.size() - next) / (2 * runtime_.threads) &&
             loaded->batch->has_room(job_at(next).status.size) && router_->take_for_gpu(next);
    };
    bool took = false;
    try {
      while (const auto index = schedule_.take(wanted)) {
        took = true;
        // The job is listed first, so that a failure of the batch puts it back.
        loaded->pictures.push_back({*index});
        const Added added = router_->is_candidate(*index)
                                ? loaded->add_file(context_, batch, job_at(*index))
                                : Added::never;
        if (added == Added::yes) continue;
        loaded->pictures.pop_back();
        give_back(*index, added == Added::never ? Fate::handed_back : Fate::put_back);
        runtime_.pool.wake();
        if (added == Added::next_batch) break;
      }
      if (loaded->pictures.empty()) {
        batches_.put_free(loaded);
      } else {
        loaded->batch->submit();
        batches_.put_submitted(loaded);
      }
    } catch (const DeviceError& error) {
      retire(loaded->pictures, error);
    }
    if (took) runtime_.pool.wake();
    return took;
  }

  /// Waits for a batch, and finishes its jobs. Returns false if there is no batch.
  bool collect(Worker& worker, const BatchOperation& batch, LoadedBatch* loaded) {
    if (loaded == nullptr) return false;
    std::size_t finished = 0;
    try {
      loaded->batch->wait();
      for (; finished < loaded->pictures.size(); ++finished) {
        const LoadedBatch::Picture& picture = loaded->pictures[finished];
        const auto result = loaded->batch->result(finished);
        if (!result) {
          give_back(picture.job, Fate::handed_back);
          continue;
        }
        Outcome outcome = finish_decoded(worker, batch, picture, *result);
        router_->gpu_returned(picture.job, Fate::decoded);
        outcome.decoded_on_gpu = true;
        finish(picture.job, std::move(outcome), worker.reported_bytes);
      }
      batches_.put_free(loaded);
    } catch (const DeviceError& error) {
      retire(std::span(loaded->pictures).subspan(finished), error);
    }
    runtime_.pool.wake();
    return true;
  }

  Outcome finish_decoded(Worker& worker, const BatchOperation& batch,
                         const LoadedBatch::Picture& picture, const ImageResult& result) {
    if (picture.output == ImageOutput::stored) {
      const io::DecodedPixels pixels{*picture.format, picture.info, result.output, result.pitch};
      return outcome_of(worker, picture.job, &pixels);
    }
    worker.reported_bytes = 0;
    return attempt([&] {
      return batch.finish(job_at(picture.job), worker,
                          {*picture.format, picture.info, picture.output, result});
    });
  }

  /// A job that is handed back goes to the CPU. One that is put back may go to either device.
  void give_back(std::size_t index, Fate fate) {
    router_->gpu_returned(index, fate);
    if (fate == Fate::handed_back) {
      schedule_.hand_back(index);
    } else {
      schedule_.put_back(index);
    }
  }

  /// Gives up one batch. The others may still work, as they do when the GPU's memory has run out.
  void retire(std::span<const LoadedBatch::Picture> unfinished, const DeviceError& error) {
    for (const LoadedBatch::Picture& picture : unfinished) give_back(picture.job, Fate::put_back);
    if (!batches_.retire_one()) return;
    if (runtime_.accelerator.setup().required) throw error;
    runtime_.accelerator.give_up(error);
  }

  /// Returns false if the GPU failed, and the work may be done again without it.
  bool surviving_gpu(const auto& action) {
    try {
      action();
      return true;
    } catch (const DeviceError& error) {
      if (runtime_.accelerator.setup().required) throw;
      runtime_.accelerator.give_up(error);
      return false;
    }
  }

  void process(Worker& worker, std::size_t index) {
    Outcome outcome = outcome_of(worker, index, nullptr);
    finish(index, std::move(outcome), worker.reported_bytes);
  }

  Outcome outcome_of(Worker& worker, std::size_t index, const io::DecodedPixels* decoded) {
    const Job& job = job_at(index);
    worker.decoded = decoded;
    worker.part = jobs_[index].part;
    worker.job_bytes = job.status.size;
    worker.reported_bytes = 0;
    const io::CodecThreads threads(runtime_.pool.size(), jobs_.size(),
                                   [&](unsigned helpers, const auto& loop) {
                                     runtime_.pool.share(worker.number, helpers, loop);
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
    return outcome;
  }

  void finish(std::size_t index, Outcome outcome, std::uint64_t reported_bytes) {
    const std::uint64_t size = job_at(index).status.size;
    ++runtime_.progress.files;
    runtime_.progress.bytes += size - std::min(size, reported_bytes);
    if (schedule_.finish(index, std::move(outcome))) return runtime_.pool.end_run();
    runtime_.pool.wake();
  }

  const Context& context_;
  const Operation& operation_;
  std::span<const Assignment> jobs_;
  std::unique_ptr<ImageRouter> router_;
  Runtime& runtime_ = context_.runtime;
  Schedule& schedule_;
  BatchPool& batches_ = runtime_.accelerator.batches();
};

/// Runs one process's jobs. `deliver` gets the outcomes in order, by their index in `jobs`.
void dispatch_jobs(const Context& context, const Operation& operation,
                   std::span<const Assignment> jobs, const Schedule::Deliver& deliver) {
  const std::uint64_t memory =
      context.runtime.memory - std::min(operation.table_bytes, context.runtime.memory / 3 * 2);
  unsigned threads = context.runtime.threads;
  if (operation.outcome_bytes > kSmallOutcomeBytes)
    threads = std::clamp<std::uint64_t>(memory / operation.outcome_bytes, 1, threads);
  std::unique_ptr<ImageRouter> router = choose_device(context, operation, jobs, threads, memory);
  if (jobs.empty()) return;

  const std::uint64_t for_inflaters =
      context.runtime.accelerator.setup().inflaters * Inflater::kHostBytes;
  context.runtime.budget.reset(memory - std::min(for_inflaters, memory / 4));
  Schedule schedule(jobs.size(), kWaitingBytes, deliver);
  Dispatcher dispatcher(context, operation, jobs, std::move(router), schedule);
  context.runtime.pool.run(
      static_cast<unsigned>(std::min<std::size_t>(jobs.size(), threads)), threads,
      [&](unsigned number) { return dispatcher.step(*context.runtime.workers[number]); });
}

}  // namespace

Tally run_jobs(const Context& context, const Operation& operation,
               const Schedule::Deliver& deliver) {
  const auto dispatch = [&](std::span<const Assignment> jobs, const Schedule::Deliver& take) {
    context.runtime.progress.files = 0;
    context.runtime.progress.bytes = 0;
    context.watch([&] { dispatch_jobs(context, operation, jobs, take); });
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
