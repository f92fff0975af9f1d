#include <fmt/core.h>

#include "app/commands/archive_output.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/convert.hpp"
#include "app/commands/hist_table.hpp"
#include "app/plan/steps.hpp"

namespace grayhound::app {
namespace {

/// Whether a file is in the way that the options do not let us replace.
bool is_in_the_way(const Context& context, const Job& job) {
  const Options& options = context.options;
  if (context.plan.into_archive)
    return options.skip_existing &&
           io::status_of(options.output.value_or("")).kind == io::FileStatus::Kind::file;
  return (options.skip_existing || (context.plan.into_folder && !options.overwrite)) &&
         io::status_of(job.output).kind == io::FileStatus::Kind::file;
}

io::JsonObject record_of(const Job& job, std::string_view status) {
  return io::JsonObject()
      .text("input", job.source.name)
      .text("output", job.output)
      .text("status", status);
}

Outcome process(const Context& context, Converter& converter, const Job& job, Worker& worker) {
  const Options& options = context.options;
  Outcome outcome;
  if (is_in_the_way(context, job)) {
    if (!options.skip_existing)
      throw io::OutputError(job.output,
                            "exists; --overwrite replaces it, and --skip-existing keeps it");
    if (!options.dry_run && !context.plan.into_archive) io::PartFile::remove_stale(job.output);
    outcome.status = Outcome::Status::skipped;
    if (options.json) outcome.record = record_of(job, "skipped").line();
    return outcome;
  }
  if (job.is_copied) {
    if (!options.dry_run) outcome = ArchiveOutput::prepare_copy(job);
    if (options.json)
      outcome.record = record_of(job, options.dry_run ? "planned" : "copied").line();
    return outcome;
  }
  return with_input(job, options.read, [&](io::Input& input) {
    if (options.in_place && input.source().decompresses())
      throw FileError("--in-place does not change a compressed file; use -o");
    if (!options.dry_run) return converter.convert(job, input, worker);
    outcome = converter.rehearse(job, input, worker);
    if (outcome.status == Outcome::Status::skipped) {
      if (options.json) outcome.record = record_of(job, "skipped").line();
      return outcome;
    }
    outcome.record = options.json ? record_of(job, "planned").line()
                                  : fmt::format("{} -> {}\n", io::printable(job.source.name),
                                                io::printable(job.output));
    return outcome;
  });
}

JpegTask jpeg_task(const Context& context, Converter& converter) {
  const Options& options = context.options;
  return {
      .request = {options.weights(), options.histogram_output ? 1 : 0, converter.encoder_tables()},
      .reads = [&](const Job& job) { return !is_in_the_way(context, job); },
      .output = [&](const Job& job,
                    const io::ImageInfo& info) { return converter.gpu_output(job, info); },
      .finish = [&](const Job& job, Worker& worker,
                    const DecodedJpeg& jpeg) { return converter.finish(job, worker, jpeg); },
  };
}

}  // namespace

Totals run_gray(const Context& context) {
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
  Task task;
  task.uses_kernels = !options.dry_run;
  task.process = [&](const Job& job, Worker& worker) {
    return process(context, converter, job, worker);
  };
  // Only libjpeg's verdict may cost a file its original.
  if (!options.in_place && !options.lossless) task.jpeg = jpeg_task(context, converter);
  task.print = [&](const Job& job, const Outcome& outcome) {
    if (archive) archive->add(job, outcome);
    const bool failed = outcome.status == Outcome::Status::failed;
    const std::string line = failed && options.json
                                 ? record_of(job, "failed").text("error", outcome.error).line()
                                 : outcome.record;
    if (!line.empty()) context.console.print(records, line);
  };
  Totals totals = run_batch(context, task);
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
