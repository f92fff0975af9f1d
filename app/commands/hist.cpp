#include <algorithm>

#include "app/commands/commands.hpp"
#include "app/commands/hist_report.hpp"

namespace grayhound::app {
namespace {

Range find_range(const Invocation& context) {
  Moments all;
  for (const Moments& channel : read_again(context, {.sums = Reduction::Sums::moments}).moments)
    all.include(channel.least, channel.greatest);
  return Range::spanning(all.least, all.greatest);
}

}  // namespace

Totals run_hist(const Invocation& context) {
  const Options& options = context.options;
  std::optional<HistReport> report;
  if (context.reports()) report.emplace(context);
  Binnings binnings(options,
                    options.auto_range ? std::optional(find_range(context)) : std::nullopt);
  HistTable table(context, binnings);
  // The counts do not tell infinities from other values outside the range.
  const auto sums = options.require_finite ? Reduction::Sums::moments : Reduction::Sums::none;
  Operation operation = describing_operation(
      context, {.sums = sums, .binnings = &binnings, .may_list = !options.itemises()},
      [&](const RowKey& key, const Tally& tally) { return table.rows(key, tally); });
  if (options.auto_range) {
    operation.process = [count = operation.process](const Job& job, Worker& worker) {
      if (job.status.kind == io::FileStatus::Kind::other) throw cannot_read_again("--range auto");
      return count(job, worker);
    };
  }
  Print print;
  if (report && options.itemises())
    print = [&](const Job& job, const Outcome& outcome) { report->add_file(table, job, outcome); };
  Totals totals = run_batch(context, operation, print);
  if (report && totals.has_result()) report->finish(table, totals);
  return totals;
}

}  // namespace grayhound::app
