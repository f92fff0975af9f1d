#include "app/commands/batch.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "app/cluster/rank_results.hpp"
#include "app/progress_bar.hpp"
#include "engine/plan/assign.hpp"
#include "engine/run/dispatcher.hpp"
#include "io/passed_over.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

using Level = Console::Level;

class Reporter {
 public:
  Reporter(const Invocation& context, const Operation& operation, const Print& print)
      : context_(context), operation_(operation), print_(print) {}

  void report(std::size_t index, const Outcome& outcome) {
    const Job& job = context_.plan.jobs[index];
    if (context_.options.require_finite) require_finite(job, outcome.tally);
    for (const std::string& note : outcome.notes) take_note(job, note);
    if (outcome.status == Outcome::Status::failed) {
      context_.console.say(Level::error,
                           outcome.failed_output.empty() ? job.source.name : outcome.failed_output,
                           outcome.error);
    }
    ++(outcome.status == Outcome::Status::done      ? totals.done
       : outcome.status == Outcome::Status::skipped ? totals.skipped
                                                    : totals.failed);
    if (outcome.left_out > 0 && filled_files_++ == 0) first_filled_ = job.source.name;
    left_out_ += outcome.left_out;
    on_gpu_ += outcome.decoded_on_gpu ? 1 : 0;
    if (print_) print_(job, outcome);
  }

  void summarise(double seconds) const {
    const Plan& plan = context_.plan;
    for (const auto& [text, first_file, files] : notes_) {
      say_of_files(first_file, files, text);
    }
    if (left_out_ > 0)
      say_of_files(first_filled_, filled_files_,
                   io::counted(left_out_, "fill value") + " left out, as the file declares");
    for (const std::string& path : plan.passed_over)
      context_.console.say(Level::detail, path, "passed over");
    if (plan.jobs.empty()) context_.console.say(Level::note, "there are no files to read");
    if (context_.accelerator.started() && operation_.jpeg) {
      context_.console.say(Level::detail, fmt::format("the GPU decoded {} of {}", on_gpu_,
                                                      io::counted(plan.jobs.size(), "file")));
    }
    std::string text =
        fmt::format("{} done in {}", io::counted(totals.done, "file"), describe_duration(seconds));
    if (totals.skipped > 0) text += fmt::format(", {} skipped", totals.skipped);
    if (totals.failed > 0) text += fmt::format(", {} failed", totals.failed);
    if (!plan.passed_over.empty())
      text += fmt::format(", {} passed over", io::counted(plan.passed_over.size(), "other file"));
    if (context_.options.command != Command::sum) text += io::unread_pictures(plan.passed_over);
    if (plan.unopened_containers > 0)
      text += fmt::format("; --containers would open {}",
                          io::counted(plan.unopened_containers, "container"));
    // A script hears nothing of a clean run, but files that were left out are never a secret.
    const bool watched = (plan.batch || seconds > 1) && terminal_at(STDERR_FILENO).present;
    context_.console.say(watched || !plan.passed_over.empty() ? Level::note : Level::detail, text);
  }

  Totals totals;

 private:
  struct Note {
    std::string text;
    std::string first_file;
    std::uint64_t files = 0;
  };

  void say_of_files(const std::string& first, std::uint64_t files, const std::string& text) const {
    context_.console.say(
        Level::note, files == 1 ? first : fmt::format("{} files, such as {}", files, first), text);
  }

  void require_finite(const Job& job, const Tally& tally) {
    Accumulator all = tally.sum;
    for (const Moments& channel : tally.moments) all += channel.sum;
    if (all.nans + all.infinities() == 0) return;
    context_.console.say(
        Level::error, job.source.name,
        fmt::format("not finite: {} NaN and {} infinite", all.nans, all.infinities()));
    ++totals.not_finite;
  }

  /// A batch tells each kind of note once, at its end, unless the user asks for details.
  void take_note(const Job& job, const std::string& text) {
    if (!context_.plan.batch || context_.console.shows(Level::detail))
      return context_.console.say(Level::note, job.source.name, text);
    const auto [place, is_new] = note_places_.try_emplace(text, notes_.size());
    if (is_new) notes_.push_back({text, job.source.name});
    ++notes_[place->second].files;
  }

  const Invocation& context_;
  const Operation& operation_;
  const Print& print_;
  std::uint64_t on_gpu_ = 0;
  std::uint64_t left_out_ = 0;
  std::uint64_t filled_files_ = 0;
  std::string first_filled_;
  std::vector<Note> notes_;
  std::unordered_map<std::string, std::size_t> note_places_;
};

/// Runs every job, in this process or on all ranks. `deliver` gets the outcomes in order, in the
/// process that reports. Every process gets the total.
Tally run_everywhere(const Invocation& context, const Operation& operation, bool delivers_counts,
                     const Schedule::Deliver& deliver) {
  Cluster* const cluster = context.cluster;
  Context run{context.options, context.plan, context.accelerator, {}};
  ProgressBar bar(context.console, context.plan, cluster == nullptr);
  const std::vector<Assignment> jobs =
      cluster != nullptr ? assign_jobs(context.options, context.plan, cluster->rank, cluster->size)
                         : all_jobs(context.plan);
  if (cluster == nullptr) {
    Tally total;
    dispatch_jobs(run, operation, jobs, bar.progress(), [&](std::size_t job, Outcome&& outcome) {
      total += outcome.tally;
      total.count_listed();
      deliver(job, std::move(outcome));
    });
    return total;
  }
  run.local_rank = {cluster->local_rank, cluster->local_size};
  RankResults results(*cluster, delivers_counts);
  dispatch_jobs(run, operation, jobs, bar.progress(), [&](std::size_t index, Outcome&& outcome) {
    results.add(jobs[index], std::move(outcome));
  });
  return results.merge(context.plan.jobs.size(), deliver);
}

}  // namespace

Totals run_batch(const Invocation& context, const Operation& operation, const Print& print) {
  const auto start = std::chrono::steady_clock::now();
  Reporter reporter(context, operation, print);
  reporter.totals.tally =
      run_everywhere(context, operation, context.options.per_file,
                     [&](std::size_t job, Outcome&& outcome) { reporter.report(job, outcome); });
  if (context.reports())
    reporter.summarise(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return reporter.totals;
}

Tally read_again(const Invocation& context, const Measure& measure) {
  Operation operation = reading_operation(context.options, measure);
  operation.process = [read = operation.process](const Job& job, Worker& worker) {
    return job.is_plain_file() ? read(job, worker) : Outcome{};
  };
  return run_everywhere(context, operation, false, [](std::size_t, Outcome&&) {});
}

}  // namespace grayhound::app
