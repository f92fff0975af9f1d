#include <fmt/core.h>

#include <cmath>

#include "app/commands/commands.hpp"
#include "app/commands/report.hpp"

namespace grayhound::app {
namespace {

class SumForm final : public Form {
 public:
  using Form::Form;

  std::string header(const Origin& /*first*/, bool has_key) override {
    return has_key ? "count,sum\n" : "";
  }

  std::string rows(const RowKey& key, const Result& result) override {
    const Accumulator found = result.moments(0).sum, sum = without_skipped(found);
    const std::string text = options_.round_f32           ? io::shortest(sum.to_float())
                             : result.origin.has_floats() ? io::shortest(sum.to_double())
                                                          : sum.to_decimal();
    if (options_.json) {
      io::JsonObject object = key.json();
      object.number("sum", text).text("exact", sum.to_decimal()).integer("count", sum.count);
      object.number("mean", io::shortest(sum.mean())).integer("nan", found.nans);
      return object.integer("inf", sum.infinities()).line();
    }
    return key.empty() ? text + '\n' : fmt::format("{}{},{}\n", key.csv(), sum.count, text);
  }

  std::vector<ArrayColumn> arrays(const Origin& /*all*/) override {
    return {{"sum", options_.round_f32 ? std::optional(DType::f32) : std::nullopt},
            {"count", DType::i64}};
  }

  void append_cells(const Result& result, Cells& cells) override {
    const Accumulator sum = without_skipped(result.moments(0).sum);
    cells.resize(2);
    if (options_.round_f32) {
      append_cell(cells[0], sum.to_float());
    } else {
      append_cell(cells[0], result.origin.has_floats() ? sum.to_double() : integer_total(sum));
    }
    append_cell(cells[1], sum.count);
  }

 private:
  [[nodiscard]] Accumulator without_skipped(Accumulator sum) const {
    if (options_.skip_nan) sum.count -= std::exchange(sum.nans, 0);
    return sum;
  }
};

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
  SumForm form(context);
  return Report(context, form).run(nullptr, [&](const Job& job, const Outcome& outcome) {
    note_non_finite(context, job, outcome.tally.sum);
  });
}

}  // namespace grayhound::app
