#include "app/commands/batch.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "app/progress_bar.hpp"
#include "engine/run/dispatcher.hpp"
#include "io/file/name_list.hpp"
#include "io/passed_over.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

using Level = Console::Level;

class Reporter {
 public:
  Reporter(const Invocation& context, const Print& print) : context_(context), print_(print) {
    if (!context.reports()) return;
    for (const PlanNote& note : context.plan.notes) take_note(note.file, note.text);
  }

  void report(std::size_t index, const Outcome& outcome) {
    const Job& job = context_.plan.jobs[index];
    if (outcome.status == Outcome::Status::passed_over) return texts_.push_back(job.source.name);
    if (context_.options.require_finite) require_finite(job, outcome);
    for (const std::string& note : outcome.notes) take_note(job.source.name, note);
    if (outcome.status == Outcome::Status::failed) {
      context_.console.say(Level::error,
                           outcome.failed_output.empty() ? job.source.name : outcome.failed_output,
                           outcome.error + place_in_list(job));
    }
    ++(outcome.status == Outcome::Status::done      ? totals.done
       : outcome.status == Outcome::Status::skipped ? totals.skipped
                                                    : totals.failed);
    if (outcome.tally.left_out > 0 && filled_files_++ == 0) first_filled_ = job.source.name;
    left_out_ += outcome.tally.left_out;
    on_gpu_ += outcome.decoded_on_gpu ? 1 : 0;
    if (print_) print_(job, outcome);
  }

  /// A result of no values must not pass for a check, nor for the total of some arrays.
  void require_values() {
    if (totals.failed > 0) return;
    if (totals.done == 0 && !texts_.empty() && context_.options.shard.count == 1) {
      context_.console.say(Level::error, texts_.front(),
                           "it holds text, and no input holds numbers");
      ++totals.failed;
    } else if (context_.options.require_finite && !has_checked_values_) {
      context_.console.say(Level::error, "--require-finite found no values to check");
      ++totals.not_finite;
    }
  }

  void summarise(double seconds) const {
    const Plan& plan = context_.plan;
    const std::size_t passed_over = plan.passed_over.size() + texts_.size();
    for (const auto& [text, first_file, files] : notes_) {
      say_of_files(first_file, files, text);
    }
    if (left_out_ > 0) {
      say_of_files(
          first_filled_, filled_files_,
          fmt::format("{} left out{}, as the file declares{}",
                      io::counted(left_out_, "missing value"), filled_files_ > 1 ? " in all" : "",
                      context_.options.skip_values.empty() ? "" : " or --skip-value asks"));
    }
    for (const std::string& path : plan.passed_over)
      context_.console.say(Level::detail, path, "passed over");
    for (const std::string& path : texts_) context_.console.say(Level::detail, path, "passed over");
    if (plan.jobs.empty()) context_.console.say(Level::note, "there are no files to read");
    if (context_.runtime.accelerator.setup().batch && context_.runtime.accelerator.started()) {
      context_.console.say(Level::detail, fmt::format("the GPU decoded {} of {}", on_gpu_,
                                                      io::counted(plan.jobs.size(), "file")));
    }
    if (const std::uint64_t streams = context_.runtime.accelerator.inflaters().streams())
      context_.console.say(Level::detail, "the GPU inflated " + io::counted(streams, "stream"));
    std::string text =
        fmt::format("{} done in {}", io::counted(totals.done, "file"), describe_duration(seconds));
    if (totals.skipped > 0) text += fmt::format(", {} skipped", totals.skipped);
    if (totals.failed > 0) text += fmt::format(", {} failed", totals.failed);
    if (passed_over > 0)
      text += fmt::format(", {} passed over", io::counted(passed_over, "other file"));
    if (context_.options.command != Command::sum) text += io::unread_pictures(plan.passed_over);
    if (plan.unopened_containers > 0)
      text += fmt::format("; --containers would open {}",
                          io::counted(plan.unopened_containers, "container"));
    // A script hears nothing of a clean run, but files that were left out are never a secret.
    const bool watched = (plan.batch || seconds > 1) && terminal_at(STDERR_FILENO).present;
    context_.console.say(watched || passed_over > 0 ? Level::note : Level::detail, text);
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

  [[nodiscard]] std::string place_in_list(const Job& job) const {
    const Options& options = context_.options;
    if (job.list_line == 0) return "";
    const std::string list =
        options.files_from == "-" ? "the list" : options.files_from.value_or("");
    if (options.nul_separated) return fmt::format(" (name {} of {})", job.list_line, list);
    const bool is_missing = job.status.kind == io::FileStatus::Kind::missing;
    const std::string_view flaw = is_missing ? io::flaw_of_line(job.source.name) : "";
    return fmt::format(" (line {} of {}{}{})", job.list_line, list, flaw.empty() ? "" : " ", flaw);
  }

  void require_finite(const Job& job, const Outcome& outcome) {
    if (!outcome.unchecked.empty()) {
      context_.console.say(Level::error, job.source.name, outcome.unchecked);
      ++totals.not_finite;
    }
    Accumulator all = outcome.checked;
    all += outcome.tally.sum;
    for (const Moments& channel : outcome.tally.moments) all += channel.sum;
    has_checked_values_ = has_checked_values_ || all.count + all.nans + all.infinities() > 0;
    if (all.nans + all.infinities() == 0) return;
    context_.console.say(
        Level::error, job.source.name,
        fmt::format("not finite: {} NaN and {} infinite", all.nans, all.infinities()));
    ++totals.not_finite;
  }

  /// A batch tells each kind of note once, at its end, unless the user asks for details.
  void take_note(const std::string& file, const std::string& text) {
    if (!context_.plan.batch || context_.console.shows(Level::detail))
      return context_.console.say(Level::note, file, text);
    const auto [place, is_new] = note_places_.try_emplace(text, notes_.size());
    if (is_new) notes_.push_back({text, file});
    ++notes_[place->second].files;
  }

  const Invocation& context_;
  const Print& print_;
  std::uint64_t on_gpu_ = 0;
  std::uint64_t left_out_ = 0;
  std::uint64_t filled_files_ = 0;
  std::string first_filled_;
  bool has_checked_values_ = false;
  std::vector<std::string> texts_;  ///< The arrays that were passed over once they were open.
  std::vector<Note> notes_;
  std::unordered_map<std::string, std::size_t> note_places_;
};

}  // namespace

Invocation::Invocation(const Options& given, const Plan& jobs, Runtime& engine, Console& screen)
    : Context{given, jobs, engine}, options(given), console(screen) {
  watch = [&](const std::function<void()>& reading) {
    const ProgressBar bar(screen, jobs, engine.progress, engine.cluster == nullptr);
    reading();
  };
}

Totals report_batch(const Invocation& context,
                    const std::function<Tally(const Schedule::Deliver&)>& work,
                    const Print& print) {
  const auto start = std::chrono::steady_clock::now();
  Reporter reporter(context, print);
  reporter.totals.tally =
      work([&](std::size_t job, Outcome&& outcome) { reporter.report(job, outcome); });
  if (!context.reports()) return reporter.totals;
  reporter.require_values();
  reporter.summarise(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return reporter.totals;
}

Totals run_batch(const Invocation& context, const Operation& operation, const Print& print) {
  return report_batch(
      context,
      [&](const Schedule::Deliver& deliver) { return run_jobs(context, operation, deliver); },
      print);
}

}  // namespace grayhound::app
