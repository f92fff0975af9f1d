#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "app/commands/hist_table.hpp"
#include "engine/convert/archive_output.hpp"
#include "engine/convert/gray.hpp"
#include "engine/plan/steps.hpp"

namespace grayhound::app {
namespace {

/// The line for standard output, if the options ask for one.
std::string record_of(const Options& options, const Job& job, const Outcome& outcome) {
  using Status = Outcome::Status;
  if (!options.json) {
    const bool planned = options.dry_run && outcome.status == Status::done;
    return planned ? fmt::format("{} -> {}\n", io::printable(job.source.name),
                                 io::printable(job.output))
                   : "";
  }
  const GrayImage& image = outcome.image;
  const char* const status = outcome.status == Status::failed                          ? "failed"
                             : outcome.status == Status::skipped || image.is_unchanged ? "skipped"
                             : options.dry_run                                         ? "planned"
                             : job.is_copied                                           ? "copied"
                                                                                       : "written";
  io::JsonObject object;
  object.text("input", job.source.name).text("output", job.output).text("status", status);
  if (outcome.status == Status::failed) object.text("error", outcome.error);
  if (image.format.empty()) return object.line();
  object.text("format", image.format).integer("width", image.width).integer("height", image.height);
  return object.text("type", name_of(image.type)).line();
}

}  // namespace

Totals run_gray(const Invocation& context) {
  const Options& options = context.options;
  Converter converter(options, context.plan);
  std::optional<io::Output> histogram;
  if (options.histogram_output && context.reports() && !options.dry_run) {
    // It may be bound for the output folder, which does not exist yet.
    histogram.emplace(*options.histogram_output,
                      io::OutputOptions{.make_folders = context.plan.into_folder});
  }
  std::optional<ArchiveOutput> archive;
  if (context.plan.into_archive && context.cluster != nullptr)
    throw UsageError(
        "ranks cannot write one archive; write a folder, or give each process its own archive");
  if (context.plan.into_archive && !options.dry_run)
    archive.emplace(*output_archive(options), options.output.value_or(""));
  io::Output records("-", {.streams = true});
  const auto print = [&](const Job& job, const Outcome& outcome) {
    if (archive) archive->add(job, outcome);
    const std::string line = record_of(options, job, outcome);
    if (!line.empty()) context.console.print(records, line);
  };
  Totals totals = run_batch(context, gray_operation(options, context.plan, converter), print);
  if (archive && totals.done > 0) archive->commit();
  if (histogram && totals.skipped > 0)
    context.console.say(Console::Level::note, "--hist does not count the files that were skipped");
  // Running a finished batch again must not replace its histogram with zeros.
  if (histogram && totals.has_result() && (totals.done > 0 || totals.skipped == 0)) {
    const io::Histogram counts = io::make_histogram(totals.tally.counts, options.bins);
    note_uncounted(context, counts);
    histogram->write(io::csv_header({}) + io::csv_rows(counts));
    histogram->commit();
  }
  return totals;
}

}  // namespace grayhound::app
