#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "engine/convert/archive_output.hpp"
#include "engine/convert/gray.hpp"
#include "engine/convert/page_files.hpp"
#include "engine/measure/scales.hpp"
#include "engine/run/dispatcher.hpp"
#include "io/text.hpp"

namespace grayhound::app {
namespace {

/// The line for standard output, if the options ask for one.
std::string record_of_file(const Options& options, const Job& job, const std::string& output,
                           const Outcome& outcome) {
  using Status = Outcome::Status;
  if (!options.json) {
    const bool planned = options.dry_run && outcome.status == Status::done;
    return planned
               ? fmt::format("{} -> {}\n", io::printable(job.source.name), io::printable(output))
               : "";
  }
  const GrayImage& image = outcome.image;
  const char* const status = outcome.status == Status::failed                          ? "failed"
                             : outcome.status == Status::skipped || image.is_unchanged ? "skipped"
                             : options.dry_run                                         ? "planned"
                             : job.is_copied                                           ? "copied"
                                                                                       : "written";
  io::JsonObject object;
  object.text("input", job.source.name).text("output", output).text("status", status);
  if (outcome.status == Status::failed) object.text("error", outcome.error);
  if (image.format.empty()) return object.line();
  object.text("format", image.format).integer("width", image.width).integer("height", image.height);
  return object.text("type", name_of(image.type)).line();
}

/// Gives a line for each file of the job.
std::string record_of(const Options& options, const Job& job, const Outcome& outcome) {
  const std::vector<PageFile> files = page_files_in(outcome);
  if (files.empty()) return record_of_file(options, job, job.output, outcome);
  std::string lines;
  for (std::size_t page = 0; page < files.size(); ++page) {
    const PageFile& file = files[page];
    Outcome own{.status = Outcome::Status::skipped};
    if (!file.is_skipped)
      own = {.image = {outcome.image.format, file.width, file.height, file.type}};
    lines += record_of_file(options, job, page_file_name(job.output, page, files.size()), own);
  }
  return lines;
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

/// `is_counted` says for each job whether the totals include it.
Totals write_files(const Invocation& context, const Operation& operation,
                   std::vector<bool>& is_counted) {
  io::Output records("-", {.streams = true});
  return run_batch(context, operation, [&](const Job& job, const Outcome& outcome) {
    is_counted[&job - context.plan.jobs.data()] = outcome.status == Outcome::Status::done;
    const std::string line = record_of(context.options, job, outcome);
    if (!line.empty()) context.console.print(records, line);
  });
}

/// The totals are those of the members that the archive holds.
Totals write_archive(const Invocation& context, const Operation& converting,
                     std::vector<bool>& is_counted) {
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
  if (options.dry_run) return write_files(context, operation, is_counted);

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
  for (std::size_t i = 0; i < is_counted.size(); ++i) is_counted[i] = archive.holds(i);
  totals.tally = archive.tally();
  if (archive.state() != ArchiveOutput::State::committed)
    totals.skipped += std::exchange(totals.done, 0);
  return totals;
}

/// Counts the outputs' values again, in bins that fit them, as hist does. `first` has their
/// extremes.
Tally count_in_fitted_bins(const Invocation& context, const Tally& first, Binnings& binnings,
                           const std::vector<bool>& is_counted) {
  const Options& options = context.options;
  const std::vector<Job>& jobs = context.plan.jobs;
  bool can_count =
      options.shard.count == 1 && context.cluster == nullptr && !has_narrow_integers(first.origin);
  for (std::size_t i = 0; i < jobs.size(); ++i)
    can_count = can_count && (!is_counted[i] || jobs[i].is_plain_file());
  if (!can_count) {
    throw FileError(fmt::format(
        "{}: not written, because the values do not fit the default bins; count the outputs with "
        "hist --range LO:HI",
        options.histogram_output.value_or("")));
  }
  const Moments all = first.moments.empty() ? Moments{} : first.moments[0];
  binnings.fit(Range::spanning(all.least, all.greatest));
  return run_jobs(context, recounting_operation(options, context.plan, binnings, is_counted),
                  [&](std::size_t job, Outcome&& outcome) {
                    if (is_counted[job] && outcome.status == Outcome::Status::failed)
                      throw FileError(jobs[job].source.name + ": " + outcome.error);
                  });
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
  Binnings binnings(options);
  const Operation operation = gray_operation(options, context.plan, binnings);
  std::vector<bool> is_counted(context.plan.jobs.size());
  Totals totals = context.plan.into_archive ? write_archive(context, operation, is_counted)
                                            : write_files(context, operation, is_counted);
  if (histogram && totals.skipped > 0)
    context.console.say(Console::Level::note, "--hist does not count the files that were skipped");
  // Running a finished batch again must not replace its histogram with zeros.
  if (histogram && totals.has_result() && (totals.done > 0 || totals.skipped == 0)) {
    const bool is_fitted = !fits_default_range(totals.tally);
    if (is_fitted) totals.tally = count_in_fitted_bins(context, totals.tally, binnings, is_counted);
    const io::Histogram counts = io::make_histogram(totals.tally.counts, options.bins, {},
                                                    is_fitted ? &binnings.of(DType::f64) : nullptr);
    note_uncounted(context, counts);
    histogram->write(io::csv_header({}, is_fitted) + io::csv_rows(counts, is_fitted));
    histogram->commit();
  }
  return totals;
}

}  // namespace grayhound::app
