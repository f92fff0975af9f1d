#include "app/run/dispatcher.hpp"

#include <algorithm>

#include "app/run/device_choice.hpp"
#include "app/run/hardware_jpeg.hpp"
#include "app/run/machine.hpp"

namespace grayhound::app {
namespace {

// For the outcomes that wait for an earlier one.
constexpr std::size_t kWaitingBytes = std::size_t{48} << 20U;

class Dispatcher {
 public:
  Dispatcher(const Context& context, const Task& task, std::span<const Assignment> jobs, Crew& crew,
             Schedule& schedule)
      : context_(context), task_(task), jobs_(jobs), crew_(crew), schedule_(schedule) {}

  bool step(Worker& worker) {
    if (const auto job = schedule_.take_handed_back()) return process(worker, *job), true;
    if (const auto worked = step_as_lane(worker)) return *worked;
    bool first = true;
    const auto taken =
        schedule_.take([&](std::size_t, std::size_t) { return std::exchange(first, false); });
    if (!taken.empty()) process(worker, taken[0]);
    return !taken.empty();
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
      if (crew_.accelerator.required()) throw;
      crew_.accelerator.give_up(error);
      return false;
    }
  }

  void process(Worker& worker, std::size_t place) {
    const Job& job = job_at(place);
    worker.part = jobs_[place].part;
    worker.job_bytes = job.status.size;
    worker.reported_bytes = 0;
    Outcome outcome;
    const auto work = [&] {
      outcome = attempt([&] {
        if (!job.error.empty()) throw FileError(job.error);
        Outcome done = task_.process(job, worker);
        // Ranks that see other sizes would leave a gap between their parts, or overlap.
        if (worker.part.count > 1 && io::status_of(job.input).size != job.status.size)
          throw FileError("the file changed size while it was being read");
        return done;
      });
    };
    if (!surviving_gpu(work)) work();
    finish(place, std::move(outcome), worker.reported_bytes);
  }

  /// Nothing if this worker is no lane.
  std::optional<bool> step_as_lane(Worker& worker) {
    JpegLane* lane = nullptr;
    surviving_gpu([&] { lane = crew_.accelerator.lane(worker.number); });
    if (lane == nullptr || !task_.hardware) return std::nullopt;
    std::vector<const Job*> batch;
    std::uint64_t bytes = 0;
    const auto places = schedule_.take([&](std::size_t place, std::size_t left) {
      // Batches shrink towards the end, so that all lanes finish together.
      const std::size_t most = std::min(kLaneFiles, left / crew_.accelerator.lane_count());
      bytes += job_at(place).status.size;
      if (!batch.empty() && (batch.size() >= most || bytes > kLaneBytes)) return false;
      batch.push_back(&job_at(place));
      return true;
    });
    std::vector<std::optional<Outcome>> outcomes(batch.size());
    surviving_gpu([&] {
      decode_on_hardware(context_.options, *task_.hardware, worker, *lane, batch, outcomes);
    });
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (auto& outcome = outcomes[i]) {
        // A JPEG under an array's name is given to every rank, and counts in the first part alone.
        finish(places[i], jobs_[places[i]].part.index == 0 ? std::move(*outcome) : Outcome{}, 0);
      } else {
        schedule_.hand_back(places[i]);
        crew_.team.wake();
      }
    }
    return !places.empty();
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
};

}  // namespace

void dispatch_jobs(const Context& context, const Task& task, std::span<const Assignment> jobs,
                   std::size_t slots, Progress& progress, const Schedule::Deliver& deliver) {
  const Options& options = context.options;
  const unsigned processes = context.cluster != nullptr ? context.cluster->local_size : 1;
  const unsigned threads =
      threads_within_limits(options.threads ? *options.threads : usable_cores(processes));
  choose_device(context, task, jobs, threads);
  if (jobs.empty()) return;

  Crew crew{Team(threads),
            MemoryBudget(options.memory ? *options.memory : usable_memory() / 2 / processes),
            context.accelerator,
            progress,
            {}};
  for (unsigned i = 0; i < threads; ++i) crew.workers.push_back(std::make_unique<Worker>(crew, i));
  const std::size_t window = std::max<std::size_t>(
      kWaitingBytes / (sizeof(Outcome) + slots * sizeof(std::uint64_t)), threads);
  Schedule schedule(jobs.size(), window, deliver);
  Dispatcher dispatcher(context, task, jobs, crew, schedule);
  crew.team.run(static_cast<unsigned>(std::min<std::size_t>(jobs.size(), threads)),
                [&](unsigned member) { return dispatcher.step(*crew.workers[member]); });
}

}  // namespace grayhound::app
