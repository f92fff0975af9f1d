#include <algorithm>

#include "app/commands/commands.hpp"
#include "app/commands/rows.hpp"
#include "app/commands/stats_table.hpp"
#include "engine/measure/statistics.hpp"

namespace grayhound::app {
namespace {

Outcome describe_pages(const Invocation& context, const StatsTable& table, const Job& job,
                       const Reading& read) {
  PageTexts texts;
  Outcome outcome =
      measure_statistics(context.options, job, read,
                         [&](std::uint64_t page, const Tally& tally, const Selection& selection) {
                           texts.set(page, table.rows({context, job, page}, tally, selection));
                         });
  outcome.record = texts.join();
  return outcome;
}

/// Reads all inputs again, as often as it takes. One that failed fails again, and adds nothing.
/// Every rank gets the same counts, and so comes to the same end. Returns whether that is success.
bool select_from_all(const Invocation& context, Selection& selection) {
  while (!selection.done()) {
    if (selection.narrow(read_again(context, {.selection = &selection}).counts)) continue;
    if (!context.reports()) return false;
    const auto pipe = std::ranges::find(context.plan.jobs, io::FileStatus::Kind::other,
                                        [](const Job& job) { return job.status.kind; });
    if (pipe == context.plan.jobs.end()) {
      context.console.say(Console::Level::error, kDataChanged);
    } else {
      context.console.say(Console::Level::error, pipe->source.name,
                          cannot_read_again("--percentiles").what());
    }
    return false;
  }
  return true;
}

}  // namespace

Totals run_stats(const Invocation& context) {
  const Options& options = context.options;
  const StatsTable table(options);
  RowPrinter printer(context, table.columns());
  const Operation operation =
      options.keeps_inputs_whole()
          ? reading_operation(options,
                              [&](const Job& job, const Reading& read) {
                                return describe_pages(context, table, job, read);
                              })
          : reading_operation(options, first_measure(options));
  Print print;
  if (options.itemises()) {
    print = [&](const Job& job, const Outcome& outcome) {
      if (outcome.status != Outcome::Status::done) return;
      printer.print(options.keeps_inputs_whole()
                        ? outcome.record
                        : table.rows({context, job}, outcome.tally, Selection({}, outcome.tally)));
    };
  }
  Totals totals = run_batch(context, operation, print);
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
