#include "app/run/dispatcher.hpp"

#include <algorithm>

#include "app/run/device_choice.hpp"
#include "app/run/jpeg_feeder.hpp"
#include "app/run/machine.hpp"
#include "io/codec_threads.hpp"

namespace grayhound::app {
namespace {

// For the outcomes that wait for an earlier one.
constexpr std::size_t kWaitingBytes = std::size_t{48} << 20U;

class Dispatcher {
 public:
  Dispatcher(const Context& context, const Task& task, std::span<const Assignment> jobs,
             std::optional<JpegJobs> jpegs, Crew& crew, Schedule& schedule)
      : context_(context), task_(task), jobs_(jobs), crew_(crew), schedule_(schedule) {
    if (!jpegs || !task.jpeg) return;
    feeder_.emplace(
        context, *task.jpeg, jobs, std::move(*jpegs), schedule,
        JpegFeeder::Callbacks{
            [this](Worker& worker, std::size_t place) { process(worker, place); },
            [this](std::size_t place, Outcome outcome) { finish(place, std::move(outcome), 0); }});
  }

  bool step(Worker& worker) {
    auto place = schedule_.take_handed_back();
    if (!place && feeder_) return feeder_->step(worker);
    if (!place) place = schedule_.take([](std::size_t) { return true; });
    if (place) process(worker, *place);
    return place.has_value();
  }

 private:
  [[nodiscard]] const Job& job_at(std::size_t place) const {
    return context_.plan.jobs[jobs_[place].job];
  }

  /// Returns false if the GPU failed, and the work may be done again without it.
  bool surviving_gpu(const auto& action) {
    try {
      action();
      return true;
    } catch (const DeviceError& error) {
      if (crew_.accelerator.setup().required) throw;
      crew_.accelerator.give_up(error);
      return false;
    }
  }

  void process(Worker& worker, std::size_t place) {
    const Job& job = job_at(place);
    worker.part = jobs_[place].part;
    worker.job_bytes = job.status.size;
    worker.reported_bytes = 0;
    const io::CodecThreads threads(crew_.team.size(), jobs_.size(),
                                   [&](unsigned helpers, const auto& loop) {
                                     crew_.team.share(worker.number, helpers, loop);
                                   });
    Outcome outcome;
    const auto work = [&] {
      outcome = attempt([&] {
        if (!job.error.empty()) throw FileError(job.error);
        Outcome done = task_.process(job, worker);
        // Ranks that see other sizes would leave a gap between their parts, or overlap.
        if (worker.part.count > 1 && !job.source.member &&
            io::status_of(job.source.name).size != job.status.size)
          throw FileError("the file changed size while it was being read");
        return done;
      });
    };
    if (!surviving_gpu(work)) work();
    finish(place, std::move(outcome), worker.reported_bytes);
  }

  void finish(std::size_t place, Outcome outcome, std::uint64_t reported_bytes) {
    const std::uint64_t size = job_at(place).status.size;
    crew_.progress.add(1, size - std::min(size, reported_bytes));
    schedule_.finish(place, std::move(outcome)) ? crew_.team.stop() : crew_.team.wake();
  }

  const Context& context_;
  const Task& task_;
  std::span<const Assignment> jobs_;
  Crew& crew_;
  Schedule& schedule_;
  std::optional<JpegFeeder> feeder_;
};

}  // namespace

void dispatch_jobs(const Context& context, const Task& task, std::span<const Assignment> jobs,
                   Progress& progress, const Schedule::Deliver& deliver) {
  const Options& options = context.options;
  const unsigned processes = context.cluster != nullptr ? context.cluster->local_size : 1;
  const unsigned threads =
      threads_within_limits(options.threads ? *options.threads : usable_cores(processes));
  const std::uint64_t memory = options.memory ? *options.memory : usable_memory() / 2 / processes;
  std::optional<JpegJobs> jpegs = choose_device(context, task, jobs, threads, memory);
  if (jobs.empty()) return;

  Crew crew{Team(threads), MemoryBudget(memory), context.accelerator, progress, {}};
  for (unsigned i = 0; i < threads; ++i) crew.workers.push_back(std::make_unique<Worker>(crew, i));
  Schedule schedule(jobs.size(), kWaitingBytes, deliver);
  Dispatcher dispatcher(context, task, jobs, std::move(jpegs), crew, schedule);
  crew.team.run(static_cast<unsigned>(std::min<std::size_t>(jobs.size(), threads)),
                [&](unsigned member) { return dispatcher.step(*crew.workers[member]); });
}

}  // namespace grayhound::app
