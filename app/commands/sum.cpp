#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "app/commands/fill_values.hpp"
#include "app/run/chunks.hpp"
#include "io/foreign.hpp"
#include "io/report/json.hpp"

namespace grayhound::app {
namespace {

/// Refuses what would give a meaningless sum, and warns of what may.
void vet_raw_data(const io::ReadOptions& read, io::Input& input, Outcome& outcome) {
  if (read.fortran || read.offset != 0) return;
  if (!read.raw && !read.dtype) {
    const auto foreign = io::recognise_foreign(input.peek(io::kHeadBytes));
    // Bytes and words often are printable; floats are not.
    const bool may_be_text = !is_float(io::dtype_of_extension(input.path()).value_or(DType::f32));
    if (foreign && !(foreign->is_text() && may_be_text)) {
      throw FileError(
          fmt::format("this is {}, not raw numbers; {}", foreign->kind, foreign->remedy));
    }
  }
  for (const io::Endian endian : {io::Endian::little, io::Endian::big}) {
    if (!io::is_framed_by_records(input, endian)) continue;
    outcome.notes.push_back(
        fmt::format("Fortran record markers frame this file and are summed too; use --fortran{}",
                    endian == io::Endian::big ? " --endian big" : ""));
    break;
  }
}

Outcome sum_input(const Options& options, io::Input& input, Worker& worker) {
  const io::Format& format = io::identify(input, options.read);
  if (!format.array) {
    throw FileError(fmt::format(
        "this is a {} image, and sum takes arrays; convert it to .npy with gray", format.name));
  }
  Outcome outcome;
  if (&format == &io::kRaw) vet_raw_data(options.read, input, outcome);
  io::ArrayReader array(input, options.read, &format == &io::kNpy);
  // The kernels leave out one value themselves.
  const std::span skipped(options.skip_values);
  const SumSpec spec =
      skipped.empty() ? SumSpec{.type = array.type()} : sum_skipping(array.type(), skipped[0]);
  const FillValues others(array.type(), skipped.subspan(skipped.empty() ? 0 : 1));
  Chunks chunks = chunks_of(array, input);
  chunks.compute = [&](Worker& own, Backend& backend, const std::byte* data, std::size_t count) {
    const Values kept = others.remove_from({data, count}, own.kept);
    if (kept.count > 0) backend.sum(spec, kept.data, kept.count);
    return nullptr;
  };
  outcome.tally = run_chunks(worker, chunks);
  outcome.tally.float_inputs = is_float(array.type()) ? 1 : 0;
  return outcome;
}

/// A sum as it is printed.
class Result {
 public:
  Result(const Options& options, const Tally& tally) : sum_(tally.sum), nans_(tally.sum.nans) {
    if (options.skip_nan) sum_.count -= std::exchange(sum_.nans, 0);
    text_ = options.round_f32        ? io::shortest(sum_.to_float())
            : tally.float_inputs > 0 ? io::shortest(sum_.to_double())
                                     : sum_.to_decimal();
  }

  [[nodiscard]] std::string line() const { return text_ + '\n'; }

  [[nodiscard]] std::string csv(const Job& job) const {
    return fmt::format("{},{},{}\n", io::csv_name(job.input), sum_.count, text_);
  }

  [[nodiscard]] std::string json(io::JsonObject object) const {
    object.number("sum", text_).text("exact", sum_.to_decimal()).integer("count", sum_.count);
    object.number("mean", io::shortest(sum_.mean())).integer("nan", nans_);
    return object.integer("inf", sum_.positive_infinities + sum_.negative_infinities).line();
  }

 private:
  Accumulator sum_;
  std::int64_t nans_;
  std::string text_;
};

void note_non_finite(const Context& context, const Job& job, const Accumulator& sum) {
  const std::int64_t nans = context.options.skip_nan ? 0 : sum.nans;
  const std::int64_t infinities = sum.positive_infinities + sum.negative_infinities;
  if (nans + infinities == 0) return;
  context.console.say(Console::Level::note, job.input,
                      fmt::format("{} NaN and {} infinite among {}{}", nans, infinities,
                                  io::counted(sum.count, "element"),
                                  nans > 0 ? "; --skip-nan leaves NaNs out" : ""));
}

}  // namespace

Totals run_sum(const Context& context) {
  const Options& options = context.options;
  io::Output output("-", {.streams = true});
  std::string header = options.per_file && !options.json ? "file,count,sum\n" : "";
  Task task;
  task.process = [&](const Job& job, Worker& worker) {
    return with_input(job, [&](io::Input& input) { return sum_input(options, input, worker); });
  };
  task.print = [&](const Job& job, const Outcome& outcome) {
    if (outcome.status != Outcome::Status::done) return;
    note_non_finite(context, job, outcome.tally.sum);
    if (!options.per_file) return;
    const Result result(options, outcome.tally);
    context.console.print(output,
                          std::exchange(header, {}) +
                              (options.json ? result.json(io::JsonObject().text("file", job.input))
                                            : result.csv(job)));
  };
  Totals totals = run_batch(context, task);
  if (context.reports() && totals.has_result()) {
    const Result result(options, totals.tally);
    context.console.print(output, options.per_file ? header
                                  : options.json   ? result.json({})
                                                   : result.line());
  }
  return totals;
}

}  // namespace grayhound::app
