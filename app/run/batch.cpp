#include "app/run/batch.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "app/cluster/assign.hpp"
#include "app/cluster/rank_results.hpp"
#include "app/run/dispatcher.hpp"
#include "io/passed_over.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

using Level = Console::Level;

class Reporter {
 public:
  Reporter(const Context& context, const Task& task) : context_(context), task_(task) {}

  void report(std::size_t index, const Outcome& outcome) {
    if (task_.is_silent) return;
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
    if (task_.print) task_.print(job, outcome);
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
    if (context_.accelerator.started() && task_.jpeg) {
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

  const Context& context_;
  const Task& task_;
  std::uint64_t on_gpu_ = 0;
  std::uint64_t left_out_ = 0;
  std::uint64_t filled_files_ = 0;
  std::string first_filled_;
  std::vector<Note> notes_;
  std::unordered_map<std::string, std::size_t> note_places_;
};

}  // namespace

Totals run_batch(const Context& context, const Task& task) {
  const Options& options = context.options;
  Cluster* const cluster = context.cluster;
  Reporter reporter(context, task);
  double seconds = 0;
  {
    Progress progress(context.console, context.plan, cluster == nullptr);
    if (cluster == nullptr) {
      std::vector<Assignment> jobs(context.plan.jobs.size());
      for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i].job = i;
      dispatch_jobs(context, task, jobs, progress, [&](std::size_t job, Outcome&& outcome) {
        reporter.totals.tally += outcome.tally;
        reporter.report(job, outcome);
      });
    } else {
      const std::vector<Assignment> jobs =
          assign_jobs(options, context.plan, cluster->rank, cluster->size);
      RankResults results(*cluster, options.per_file && !task.is_silent);
      dispatch_jobs(context, task, jobs, progress, [&](std::size_t place, Outcome&& outcome) {
        results.add(jobs[place], std::move(outcome));
      });
      reporter.totals.tally =
          results.merge(context.plan.jobs.size(),
                        [&](std::size_t job, Outcome&& outcome) { reporter.report(job, outcome); });
    }
    seconds = progress.seconds();
  }
  if (context.reports() && !task.is_silent) reporter.summarise(seconds);
  return reporter.totals;
}

}  // namespace grayhound::app
