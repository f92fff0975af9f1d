#include <fmt/core.h>

#include <map>

#include "app/commands/commands.hpp"
#include "app/commands/rows.hpp"
#include "app/commands/stats_table.hpp"

namespace grayhound::app {
namespace {

constexpr std::string_view kChanged =
    "the data changed between the readings that --percentiles needs";

Measure first_measure(const Options& options) {
  return {.sums = Reduction::Sums::moments, .leading_digits = !options.percentiles.empty()};
}

/// For --per-file and --per-page. The input is read again until every page has its percentiles.
Outcome describe_pages(const Context& context, const StatsTable& table, const Job& job,
                       const Reading& read) {
  struct Page {
    Tally tally;
    Selection selection;
  };
  PageTexts texts;
  std::mutex mutex;
  std::map<std::uint64_t, Page> unfinished;
  const auto narrow = [](Selection& selection, const Tally& counted) {
    if (!selection.narrow(counted.counts)) throw FileError(std::string(kChanged));
  };

  const auto take_first = [&](std::uint64_t page, const Tally& tally, const Remeasure& again) {
    Selection selection(context.options.percentiles, tally);
    while (again && !selection.done()) narrow(selection, again({.selection = &selection}));
    if (selection.done())
      return texts.set(page, table.rows({context, job, page}, tally, selection));
    const std::scoped_lock lock(mutex);
    unfinished.emplace(
        page, Page{{.moments = tally.moments, .origin = tally.origin}, std::move(selection)});
  };
  Outcome outcome =
      read({[&](std::uint64_t) { return first_measure(context.options); }, take_first});

  while (!unfinished.empty()) {
    if (!job.is_plain_file()) throw cannot_read_again("--percentiles");
    std::size_t missing = unfinished.size();
    read({[&](std::uint64_t page) {
            const auto found = unfinished.find(page);
            return Measure{.selection =
                               found != unfinished.end() ? &found->second.selection : nullptr};
          },
          [&](std::uint64_t page, const Tally& counted, const Remeasure& again) {
            if (again) throw FileError(std::string(kChanged));
            const auto found = unfinished.find(page);
            if (found == unfinished.end()) return;
            auto& [tally, selection] = found->second;
            narrow(selection, counted);
            --missing;
            if (!selection.done()) return;
            texts.set(page, table.rows({context, job, page}, tally, selection));
            unfinished.erase(found);
          }});
    if (missing > 0) throw FileError(std::string(kChanged));
  }
  outcome.tally.counts = {};
  outcome.record = texts.join();
  return outcome;
}

/// Reads all inputs again, as often as it takes. One that failed fails again, and adds nothing.
/// Every rank gets the same counts, and so comes to the same end. Returns whether that is success.
bool select_from_all(const Context& context, Selection& selection) {
  while (!selection.done()) {
    if (selection.narrow(read_again(context, {.selection = &selection}).counts)) continue;
    if (!context.reports()) return false;
    const auto pipe = std::ranges::find(context.plan.jobs, io::FileStatus::Kind::other,
                                        [](const Job& job) { return job.status.kind; });
    if (pipe == context.plan.jobs.end()) {
      context.console.say(Console::Level::error, kChanged);
    } else {
      context.console.say(Console::Level::error, pipe->source.name,
                          cannot_read_again("--percentiles").what());
    }
    return false;
  }
  return true;
}

}  // namespace

Totals run_stats(const Context& context) {
  const Options& options = context.options;
  const StatsTable table(options);
  RowPrinter printer(context, table.columns());
  Task task = options.keeps_inputs_whole()
                  ? reading_task(options,
                                 [&](const Job& job, const Reading& read) {
                                   return describe_pages(context, table, job, read);
                                 })
                  : reading_task(options, first_measure(options));
  if (options.itemises()) {
    task.print = [&](const Job& job, const Outcome& outcome) {
      if (outcome.status != Outcome::Status::done) return;
      printer.print(options.keeps_inputs_whole()
                        ? outcome.record
                        : table.rows({context, job}, outcome.tally, Selection({}, outcome.tally)));
    };
  }
  Totals totals = run_batch(context, task);
  std::string total;
  if (!options.itemises()) {
    Selection selection(options.percentiles, totals.tally, context.plan.jobs.size());
    if (!select_from_all(context, selection)) return {.failed = 1};
    total = table.rows({}, totals.tally, selection);
  }
  if (context.reports() && totals.has_result()) printer.print(total);
  return totals;
}

}  // namespace grayhound::app
