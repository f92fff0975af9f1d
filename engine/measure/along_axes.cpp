#include "engine/measure/along_axes.hpp"

#include <algorithm>

#include "engine/measure/axis_reduction.hpp"
#include "engine/run/dispatcher.hpp"

namespace grayhound::engine {
namespace {

/// What the readings of one input have found, besides its results. A total keeps one for each job.
struct Findings {
  Outcome::Status status = Outcome::Status::done;
  std::vector<std::string> notes;
  std::string error, unchecked;
  Origin origin;
  std::uint64_t left_out = 0;
  std::int64_t count = 0, nans = 0, positive_infinities = 0, negative_infinities = 0;

  void add(const Outcome& outcome) {
    if (outcome.status != Outcome::Status::done) {
      *this = {outcome.status, {}, outcome.error};
      return;
    }
    for (const std::string& note : outcome.notes) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
    if (unchecked.empty()) unchecked = outcome.unchecked;
    left_out += outcome.tally.left_out;
    origin += outcome.tally.origin;
    const Accumulator& sum = outcome.tally.sum;
    count += sum.count;
    nans += sum.nans;
    positive_infinities += sum.positive_infinities;
    negative_infinities += sum.negative_infinities;
  }

  [[nodiscard]] Outcome outcome() const {
    return {.status = status,
            .tally = {.sum = {{}, count, nans, positive_infinities, negative_infinities},
                      .origin = origin,
                      .left_out = left_out},
            .notes = notes,
            .error = error,
            .unchecked = unchecked};
  }
};

/// All inputs add to one table, since a table for each would cost more than most files do. So a
/// file that fails after it has added something spoils the table, and the work starts again without
/// it.
class TotalAlongAxes {
 public:
  TotalAlongAxes(const Context& context, const Measurement& measurement)
      : context_(context),
        measurement_(measurement),
        jobs_(context.plan.jobs),
        states_(jobs_.size()),
        findings_(jobs_.size()) {}

  Total run(const Schedule::Deliver& deliver) {
    Total total;
    for (bool is_done = false; !is_done;) {
      try {
        total = attempt_total();
        is_done = true;
      } catch (const Spoiled&) {
        for (std::size_t job = 0; job < jobs_.size(); ++job) {
          if (states_[job].is_left_out) continue;
          states_[job].has_added = false;
          findings_[job] = {};
        }
      } catch (const AxesDisagree& error) {
        total.error = error.what();
        is_done = true;
      }
    }
    for (std::size_t job = 0; job < jobs_.size() && context_.reports(); ++job)
      deliver(job, findings_[job].outcome());
    return total;
  }

 private:
  struct Spoiled : std::exception {};

  /// One worker at a time has a job's state.
  struct JobState {
    bool was_opened = false;
    bool has_added = false;
    bool disagrees = false;
    bool is_left_out = false;
  };

  Total attempt_total() {
    AxisReduction reduction(context_.request, measurement_,
                            {context_.runtime, context_.runtime.memory / 3 * 2});
    // The first readable file sets the axes, whichever thread or rank would come first.
    for (model_ = 0; model_ < jobs_.size() && context_.reports(); ++model_) {
      if (jobs_[model_].is_plain_file() && !states_[model_].is_left_out &&
          reduction.settle(jobs_[model_], context_.plan))
        break;
    }
    Context context = context_;
    if (context.cluster != nullptr && !reduction.share_with(*context.cluster)) {
      // There are only pipes and bad files, and pipes reach the first rank alone.
      if (!context.reports()) return {};
      context.cluster = nullptr;
    }
    Total total;
    total.sheet = reduction.run(nullptr, total.tally, [&](std::string_view cause) {
      return read_all(context, reduction, cause);
    });
    return total;
  }

  Origin read_all(const Context& context, AxisReduction& reduction, std::string_view cause) {
    Operation operation{.uses_kernels = context.runtime.requires_gpu(),
                        .table_bytes = reduction.bytes()};
    operation.process = [&](const Job& job, Worker& worker) {
      JobState& state = states_[&job - jobs_.data()];
      if (state.is_left_out) return Outcome{.status = Outcome::Status::skipped};
      if (!job.is_plain_file() && context.request.auto_range)
        throw cannot_read_again("--range auto");
      if (std::exchange(state.was_opened, true) && !job.is_plain_file())
        throw cannot_read_again(cause.empty() ? "the failure of another input" : cause);
      try {
        return reduction.read(job, worker, state.has_added);
      } catch (const AxesDisagree&) {
        state.disagrees = true;
        throw;
      }
    };
    // For each job, these say whether it has ended badly, has added something, and disagrees.
    std::vector<std::int64_t> flags(3 * jobs_.size());
    const Tally tally = run_jobs(context, operation, [&](std::size_t job, Outcome&& outcome) {
      if (states_[job].is_left_out) return;
      findings_[job].add(outcome);
      flags[3 * job] = outcome.status != Outcome::Status::done ? 1 : 0;
    });
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      flags[3 * job + 1] = states_[job].has_added || (job == model_ && context.reports()) ? 1 : 0;
      flags[3 * job + 2] = std::exchange(states_[job].disagrees, false) ? 1 : 0;
    }
    if (context.cluster != nullptr) context.cluster->add_up(flags);
    bool is_spoiled = false, any_disagrees = false;
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      if (flags[3 * job + 2] > 0) {
        any_disagrees = true;
      } else if (flags[3 * job] > 0) {
        states_[job].is_left_out = true;
        is_spoiled = is_spoiled || flags[3 * job + 1] > 0;
      }
    }
    if (is_spoiled) throw Spoiled();
    if (any_disagrees) throw AxesDisagree("there is no total, because the inputs' axes differ");
    return tally.origin;
  }

  const Context& context_;
  const Measurement& measurement_;
  const std::vector<Job>& jobs_;
  std::vector<JobState> states_;
  std::vector<Findings> findings_;
  std::size_t model_ = 0;  ///< The job that has set the axes.
};

}  // namespace

Operation itemising_along_axes(const Context& context, const Measurement& measurement) {
  Operation operation{.uses_kernels = context.runtime.requires_gpu(),
                      .table_bytes = context.runtime.memory / 2};
  const auto at_once =
      std::clamp<std::size_t>(context.plan.jobs.size(), 1, context.runtime.threads);
  operation.process = [&context, &measurement, table_bytes = operation.table_bytes / at_once](
                          const Job& job, Worker& worker) {
    AxisReduction reduction(context.request, measurement, {context.runtime, table_bytes});
    Findings findings;
    Tally total;
    Sheet sheet = reduction.run(&job.source.name, total, [&](std::string_view cause) {
      if (!cause.empty() && !job.is_plain_file()) throw cannot_read_again(cause);
      bool has_added = false;
      const Outcome outcome = reduction.read(job, worker, has_added);
      findings.add(outcome);
      return outcome.tally.origin;
    });
    Outcome outcome = findings.outcome();
    outcome.tally += total;
    outcome.sheet = std::move(sheet);
    return outcome;
  };
  return operation;
}

Total total_along_axes(const Context& context, const Measurement& measurement,
                       const Schedule::Deliver& deliver) {
  return TotalAlongAxes(context, measurement).run(deliver);
}

}  // namespace grayhound::engine
