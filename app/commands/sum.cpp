#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "app/commands/rows.hpp"

namespace grayhound::app {
namespace {

std::string describe(const Options& options, const RowKey& key, const Tally& tally) {
  Accumulator sum = tally.sum;
  if (options.skip_nan) sum.count -= std::exchange(sum.nans, 0);
  const std::string text = options.round_f32           ? io::shortest(sum.to_float())
                           : tally.origin.has_floats() ? io::shortest(sum.to_double())
                                                       : sum.to_decimal();
  if (options.json) {
    io::JsonObject object = key.json();
    object.number("sum", text).text("exact", sum.to_decimal()).integer("count", sum.count);
    object.number("mean", io::shortest(sum.mean())).integer("nan", tally.sum.nans);
    return object.integer("inf", sum.infinities()).line();
  }
  return options.itemises() ? fmt::format("{}{},{}\n", key.csv(), sum.count, text) : text + '\n';
}

void note_non_finite(const Invocation& context, const Job& job, const Accumulator& sum) {
  const std::int64_t nans = context.options.skip_nan ? 0 : sum.nans;
  if (nans + sum.infinities() == 0 || context.options.require_finite) return;
  context.console.say(Console::Level::note, job.source.name,
                      fmt::format("{} NaN and {} infinite among {}{}", nans, sum.infinities(),
                                  io::counted(sum.count, "element"),
                                  nans > 0 ? "; --skip-nan leaves NaNs out" : ""));
}

}  // namespace

Totals run_sum(const Invocation& context) {
  const Options& options = context.options;
  RowPrinter printer(context, options.itemises() ? "count,sum" : "");
  const auto rows = [&](const RowKey& key, const Tally& tally) {
    return describe(options, key, tally);
  };
  const Operation operation = describing_operation(context, {.sums = Reduction::Sums::sum}, rows);
  const Print print = [&](const Job& job, const Outcome& outcome) {
    if (outcome.status != Outcome::Status::done) return;
    note_non_finite(context, job, outcome.tally.sum);
    if (options.itemises())
      printer.print(options.per_page ? outcome.record : rows({context, job}, outcome.tally));
  };
  Totals totals = run_batch(context, operation, print);
  if (context.reports() && totals.has_result())
    printer.print(options.itemises() ? "" : rows({}, totals.tally));
  return totals;
}

}  // namespace grayhound::app
