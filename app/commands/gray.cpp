#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "engine/convert/archive_output.hpp"
#include "engine/convert/gray.hpp"
#include "io/text.hpp"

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

void report_archive(const Invocation& context, const ArchiveOutput& archive) {
  using State = ArchiveOutput::State;
  const std::string path = context.options.output.value_or("");
  if (archive.state() == State::lacks_source) {
    context.console.say(Console::Level::error, path,
                        "not written, because an input failed as a whole");
  } else if (archive.state() == State::lacks_members) {
    context.console.say(Console::Level::error, path,
                        context.options.skip_failed
                            ? "not written, because every sample failed"
                            : "not written, because it would lack members; --skip-failed leaves "
                              "out the samples that fail");
  } else if (archive.state() == State::committed && archive.samples_left_out() > 0) {
    context.console.say(Console::Level::note, path,
                        fmt::format("written without {} that failed",
                                    io::counted(archive.samples_left_out(), "sample")));
  }
}

Totals write_files(const Invocation& context, const Operation& operation) {
  io::Output records("-", {.streams = true});
  return run_batch(context, operation, [&](const Job& job, const Outcome& outcome) {
    const std::string line = record_of(context.options, job, outcome);
    if (!line.empty()) context.console.print(records, line);
  });
}

/// The totals are those of the members that the archive holds.
Totals write_archive(const Invocation& context, const Operation& converting) {
  const Options& options = context.options;
  if (context.cluster != nullptr) {
    throw UsageError(
        "ranks cannot write one archive; write a folder, or give each process its own archive");
  }
  ArchiveOutput archive(options, context.plan, [&] {
    context.console.say(Console::Level::note, options.output.value_or(""),
                        "waiting for another process that is writing it");
  });
  const Operation operation =
      archive.state() == ArchiveOutput::State::open ? converting : skipping_operation();
  if (options.dry_run) return write_files(context, operation);

  // A member is written only once the archive is, so its record waits.
  struct Record {
    std::string line;
    bool has_failed;
  };
  std::vector<Record> records;
  Totals totals = run_batch(context, operation, [&](const Job& job, const Outcome& outcome) {
    archive.add(outcome);
    if (options.json)
      records.push_back(
          {record_of(options, job, outcome), outcome.status == Outcome::Status::failed});
  });
  archive.commit();
  report_archive(context, archive);
  io::Output output("-", {.streams = true});
  for (std::size_t i = 0; i < records.size(); ++i) {
    context.console.print(output, records[i].has_failed || archive.holds(i)
                                      ? records[i].line
                                      : record_of(options, context.plan.jobs[i],
                                                  {.status = Outcome::Status::skipped}));
  }
  totals.tally = archive.tally();
  if (archive.state() != ArchiveOutput::State::committed)
    totals.skipped += std::exchange(totals.done, 0);
  return totals;
}

}  // namespace

Totals run_gray(const Invocation& context) {
  const Options& options = context.options;
  std::optional<io::Output> histogram;
  if (options.histogram_output && context.reports() && !options.dry_run) {
    // It may be bound for the output folder, which does not exist yet.
    histogram.emplace(*options.histogram_output,
                      io::OutputOptions{.make_folders = context.plan.into_folder});
  }
  const Operation operation = gray_operation(options, context.plan);
  Totals totals = context.plan.into_archive ? write_archive(context, operation)
                                            : write_files(context, operation);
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
