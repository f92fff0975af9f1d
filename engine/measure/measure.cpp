#include "engine/measure/measure.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "engine/measure/along_axes.hpp"
#include "engine/measure/scales.hpp"
#include "engine/measure/tally_sink.hpp"
#include "engine/run/dispatcher.hpp"

namespace grayhound::engine {
namespace {

/// Puts the descriptions of an input's pages in order. Thread-safe.
class PageSheet {
 public:
  PageSheet(const Context& context, const Measurement& measurement, const Job& job)
      : describe_(measurement.describe), file_(job.source.name), memory_(context.runtime.memory) {
    if (context.request.per_page) sheet_.axes.push_back({"page", {.count = kEndless}});
  }

  void set(std::uint64_t page, const Result& result) {
    Cells cells;
    describe_({&file_, sheet_.axes, page}, result, cells);
    const std::scoped_lock lock(mutex_);
    sheet_.origin += result.origin;
    waiting_.emplace(page, std::move(cells));
    for (; const auto next = waiting_.extract(pages_); ++pages_)
      sheet_.append(next.mapped(), memory_);
  }

  Sheet finish() {
    for (KeptAxis& axis : sheet_.axes) axis.range.count = pages_;
    sheet_.is_filled = true;
    return std::move(sheet_);
  }

 private:
  const Describe& describe_;
  const std::string& file_;
  std::uint64_t memory_;
  std::mutex mutex_;
  Sheet sheet_;
  std::uint64_t pages_ = 0;
  std::map<std::uint64_t, Cells> waiting_;
};

bool is_pipe(const Job& job) { return job.status.kind == io::FileStatus::Kind::other; }

/// Whether survey_range() reads the job. It cannot read a pipe, and a photo's name rules out values
/// beyond the default range.
bool is_surveyed(const Request& request, const Job& job) {
  const io::Format* const format = presumed_format(request, job);
  return job.is_plain_file() &&
         (format == nullptr || format->write == nullptr || format->holds_f32);
}

/// Whether the default range has left out values of a job that was not surveyed.
bool misses_values(const Request& request, const Tally& tally) {
  if (!fits_default_range(tally)) return true;
  // A reading along axes has no extremes, so its counts must tell.
  const std::size_t slots = request.bins + kOutsideSlots;
  for (std::size_t end = slots; end <= tally.counts.size() && tally.moments.empty(); end += slots) {
    const std::uint64_t* const outside = &tally.counts[end - kOutsideSlots];
    if (outside[kBelow] + outside[kAbove] > 0) return true;
  }
  return false;
}

FileError cannot_find_range_of(const Job& job) {
  return cannot_find_range(is_pipe(job) ? "a pipe" : "a name that hides its format");
}

/// Runs the readings of a request whose bins, if it has any, are known.
class Measuring {
 public:
  Measuring(const Context& context, const Measurement& measurement)
      : context_(context), request_(context.request), measurement_(measurement) {
    using Sums = Reduction::Sums;
    // The counts of hist do not tell infinities from other values outside the range.
    const bool has_moments = request_.command == Command::stats || request_.require_finite;
    first_ = {.sums = request_.command == Command::sum ? Sums::sum
                      : has_moments                    ? Sums::moments
                                                       : Sums::none,
              .binnings = measurement.binnings,
              .leading_digits = !request_.percentiles.empty(),
              .may_list = measurement.binnings != nullptr && !request_.itemises(),
              .checks_range = request_.has_default_range()};
    only_checks_images_ = request_.require_finite && request_.command == Command::stats &&
                          !request_.itemises() && !request_.arrays_are_images() &&
                          std::ranges::any_of(context.plan.jobs, [&](const Job& job) {
                            const io::Format* const format = presumed_format(request_, job);
                            return format != nullptr && format->array;
                          });
  }

  Total run(const Schedule::Deliver& deliver) const {
    if (!request_.itemises() && !request_.axes.empty())
      return total_along_axes(context_, measurement_, deliver);
    Total total;
    total.tally = run_jobs(context_, first_operation(), [&](std::size_t job, Outcome&& outcome) {
      // The ranks may have shared the file, so that its result is whole only here.
      if (request_.per_file && !outcome.sheet.is_filled && outcome.status == Outcome::Status::done)
        outcome.sheet = sheet_of(&context_.plan.jobs[job].source.name, TallyResult(outcome.tally));
      deliver(job, std::move(outcome));
    });
    if (request_.itemises() || mixes_scales(request_, total.tally.origin)) return total;
    Selection selection(request_.percentiles, total.tally, context_.plan.jobs.size());
    // Every rank gets the same counts, and so comes to the same end.
    while (!selection.done() && total.error.empty()) {
      if (!selection.narrow(read_again({.selection = &selection}).counts))
        total.error = cause_of_change();
    }
    if (total.error.empty() && context_.reports())
      total.sheet = sheet_of(nullptr, TallyResult(total.tally, &selection));
    return total;
  }

  /// Gives the total of an extra reading of all inputs but pipes. One that fails adds nothing here,
  /// and is reported in the first reading.
  [[nodiscard]] Tally read_again(const Measure& measure) const {
    Operation operation = totalling(measure);
    operation.process = [read = operation.process](const Job& job, Worker& worker) {
      return job.is_plain_file() ? read(job, worker) : Outcome{};
    };
    return run_jobs(context_, operation, [](std::size_t, Outcome&&) {});
  }

  /// Gives the extremes of those inputs whose headers do not rule out values beyond the default
  /// range.
  [[nodiscard]] Tally survey_range() const {
    Operation operation{.uses_kernels = false};
    operation.process = [this, read = totalling({.checks_range = true}).process](const Job& job,
                                                                                 Worker& worker) {
      Outcome outcome;
      if (!is_surveyed(request_, job)) {
        outcome.tally.origin.add(DType::u8);
        return outcome;
      }
      bool is_narrow = true;
      read_headers(request_, job, [&](const Geometry&, const ValueMap& map) {
        outcome.tally.origin += map.origin();
        return is_narrow = is_narrow_integer(map.type());
      });
      return is_narrow ? outcome : read(job, worker);
    };
    return run_jobs(context_, operation, [](std::size_t, Outcome&&) {});
  }

 private:
  [[nodiscard]] bool is_array(const Job& job) const {
    Origin origin;
    read_headers(request_, job, [&](const Geometry&, const ValueMap& map) {
      origin = map.origin();
      return false;
    });
    return origin.has_arrays;
  }

  /// Gives an operation that takes one measure of every input.
  [[nodiscard]] Operation totalling(const Measure& measure) const {
    return reading_operation(request_, [this, measure](const Job& job, const Reading& read) {
      // The digits of a selection need not fit the type of an image that joins no total.
      if (only_checks_images_ && measure.selection != nullptr && !is_array(job)) return Outcome{};
      Outcome outcome = read({.measure = [&](std::uint64_t) { return measure; }});
      if (!only_checks_images_ || outcome.tally.origin.has_arrays) return outcome;
      for (const Moments& channel : std::exchange(outcome.tally, {}).moments)
        outcome.checked += channel.sum;
      return outcome;
    });
  }

  [[nodiscard]] Operation first_operation() const {
    Operation operation;
    if (!request_.axes.empty() || (request_.per_page && !request_.slice.empty())) {
      operation = itemising_along_axes(context_, measurement_);
    } else if (request_.keeps_inputs_whole()) {
      operation = reading_operation(
          request_, [this](const Job& job, const Reading& read) { return read_pages(job, read); });
      operation.process = [by_pages = operation.process,
                           along_axes = itemising_along_axes(context_, measurement_).process](
                              const Job& job, Worker& worker) {
        try {
          return by_pages(job, worker);
        } catch (const ScatteredPages&) {
          if (!job.is_plain_file())
            throw FileError("an array in Fortran order has pages only in a file");
          return along_axes(job, worker);
        }
      };
    } else {
      operation = totalling(first_);
    }
    operation.delivers_counts = request_.per_file;
    operation.process = [this, read = operation.process](const Job& job, Worker& worker) {
      if (request_.auto_range && is_pipe(job)) throw cannot_read_again("--range auto");
      Outcome outcome = read(job, worker);
      if (!request_.itemises()) return outcome;
      if (request_.has_default_range() && !is_surveyed(request_, job) &&
          misses_values(request_, outcome.tally))
        throw cannot_find_range_of(job);
      if (!request_.per_page && mixes_scales(request_, outcome.tally.origin))
        throw FileError(
            "its pages have unlike depths; --depth gives them one, and --per-page gives each its "
            "own result");
      return outcome;
    };
    return operation;
  }

  [[nodiscard]] std::string cause_of_change() const {
    for (const Job& job : context_.plan.jobs) {
      if (is_pipe(job)) return job.source.name + ": " + cannot_read_again("--percentiles").what();
    }
    return std::string(kDataChanged);
  }

  [[nodiscard]] Sheet sheet_of(const std::string* file, const Result& result) const {
    Cells cells;
    measurement_.describe({file}, result, cells);
    Sheet sheet{.origin = result.origin, .is_filled = true};
    sheet.append(cells, context_.runtime.memory);
    return sheet;
  }

  /// Reads one input until every page has its percentiles.
  [[nodiscard]] Outcome read_pages(const Job& job, const Reading& read) const {
    struct Page {
      Tally tally;
      Selection selection;
    };
    PageSheet sheet(context_, measurement_, job);
    std::mutex mutex;
    std::map<std::uint64_t, Page> unfinished;
    const auto narrow = [](Selection& selection, const Tally& counted) {
      if (!selection.narrow(counted.counts)) throw FileError(std::string(kDataChanged));
    };

    const auto take_first = [&](std::uint64_t page, const Tally& tally, const Remeasure& again) {
      Selection selection(request_.percentiles, tally);
      while (again && !selection.done()) narrow(selection, again({.selection = &selection}));
      if (selection.done()) return sheet.set(page, TallyResult(tally, &selection));
      const std::scoped_lock lock(mutex);
      unfinished.emplace(
          page, Page{{.moments = tally.moments, .origin = tally.origin}, std::move(selection)});
    };
    Outcome outcome = read({[&](std::uint64_t) { return first_; }, take_first});

    while (!unfinished.empty()) {
      if (!job.is_plain_file()) throw cannot_read_again("--percentiles");
      std::size_t missing = unfinished.size();
      read({[&](std::uint64_t page) {
              const auto found = unfinished.find(page);
              return Measure{.selection =
                                 found != unfinished.end() ? &found->second.selection : nullptr};
            },
            [&](std::uint64_t page, const Tally& counted, const Remeasure& again) {
              if (again) throw FileError(std::string(kDataChanged));
              const auto found = unfinished.find(page);
              if (found == unfinished.end()) return;
              auto& [tally, selection] = found->second;
              narrow(selection, counted);
              --missing;
              if (!selection.done()) return;
              sheet.set(page, TallyResult(tally, &selection));
              unfinished.erase(found);
            }});
      if (missing > 0) throw FileError(std::string(kDataChanged));
    }
    if (first_.leading_digits) outcome.tally.counts = {};
    outcome.sheet = sheet.finish();
    return outcome;
  }

  const Context& context_;
  const Request& request_;
  const Measurement& measurement_;
  Measure first_;  ///< What the first reading takes.
  /// The images beside the arrays are checked for values that are not finite, but join no total.
  bool only_checks_images_ = false;
};

/// Fits the bins to the values. `seen` is an earlier reading, which may have found their extremes.
Total measure_in_fitted_bins(const Context& context, const Measurement& measurement, Tally seen,
                             const Schedule::Deliver& deliver) {
  Request request = context.request;
  request.auto_range = true;
  const Context fitted{request, context.plan, context.runtime, context.watch, context.cluster};
  const Measuring measuring(fitted, measurement);
  const bool has_extremes =
      !seen.moments.empty() && !seen.origin.has_levels && !has_narrow_integers(seen.origin);
  if (!has_extremes) seen = measuring.read_again({.sums = Reduction::Sums::moments});
  Moments all;
  for (const Moments& channel : seen.moments) all.include(channel.least, channel.greatest);
  measurement.binnings->fit(Range::spanning(all.least, all.greatest));
  return measuring.run(deliver);
}

/// Counts in the default bins. The inputs that the survey did not read may yet prove them wrong.
Total measure_as_surveyed(const Context& context, const Measuring& measuring,
                          const Schedule::Deliver& deliver) {
  const Job* doubtful = nullptr;
  Total total = measuring.run([&](std::size_t index, Outcome&& outcome) {
    const Job& job = context.plan.jobs[index];
    const bool is_narrow = !outcome.tally.origin.has_floats() && fits_default_range(outcome.tally);
    if (!is_narrow && !is_surveyed(context.request, job)) doubtful = &job;
    deliver(index, std::move(outcome));
  });
  if (doubtful != nullptr && !context.request.itemises() &&
      misses_values(context.request, total.tally))
    total.error = doubtful->source.name + ": " + cannot_find_range_of(*doubtful).what();
  return total;
}

/// Keeps the default range if it holds all values, and otherwise acts as --range auto does.
Total measure_in_default_bins(const Context& context, const Measurement& measurement,
                              const Schedule::Deliver& deliver) {
  const Request& request = context.request;
  const std::vector<Job>& jobs = context.plan.jobs;
  const Measuring measuring(context, measurement);
  // Results that are delivered one by one cannot be taken back, so their bins must be known first.
  if (request.itemises() || !request.axes.empty()) {
    const Tally seen = measuring.survey_range();
    if (fits_default_range(seen)) return measure_as_surveyed(context, measuring, deliver);
    if (request.shard.count > 1) return {.error = cannot_find_range("--shard").what()};
    return measure_in_fitted_bins(context, measurement, seen, deliver);
  }
  // A single total is counted on the chance that it fits, which costs the usual data nothing.
  std::vector<bool> is_done(jobs.size());
  Total total = measuring.run([&](std::size_t job, Outcome&& outcome) {
    is_done[job] = outcome.status == Outcome::Status::done;
    deliver(job, std::move(outcome));
  });
  if (fits_default_range(total.tally)) return total;
  if (request.shard.count > 1) return {.error = cannot_find_range("--shard").what()};
  if (const auto pipe = std::ranges::find_if(jobs, is_pipe); pipe != jobs.end())
    return {.error = pipe->source.name + ": " + cannot_find_range_of(*pipe).what()};
  std::string error;
  total = measure_in_fitted_bins(context, measurement, std::move(total.tally),
                                 [&](std::size_t job, Outcome&& outcome) {
                                   if (is_done[job] && outcome.status != Outcome::Status::done)
                                     error = jobs[job].source.name + ": " + outcome.error;
                                 });
  if (!error.empty()) total.error = error;
  return total;
}

}  // namespace

Total measure(const Context& context, const Measurement& measurement,
              const Schedule::Deliver& deliver) {
  const Request& request = context.request;
  ScaleCheck scales;
  const auto checking = [&](std::size_t job, Outcome&& outcome) {
    scales.see(context.plan.jobs[job].source.name, outcome.tally.origin);
    deliver(job, std::move(outcome));
  };
  Total total;
  if (request.has_default_range()) {
    total = measure_in_default_bins(context, measurement, checking);
  } else if (request.auto_range) {
    total = measure_in_fitted_bins(context, measurement, {}, checking);
  } else {
    total = Measuring(context, measurement).run(checking);
  }
  if (!total.error.empty() || request.itemises()) return total;
  const bool is_fitted = measurement.binnings != nullptr && measurement.binnings->is_fitted();
  const Origin& origin = total.tally.origin;
  if (mixes_scales(request, origin) || (is_fitted && !has_one_depth(origin)))
    total.error = scales.objection(origin);
  return total;
}

Origin announced_origin(const Request& request, const Plan& plan) {
  Origin all;
  for (const Job& job : plan.jobs) {
    try {
      if (job.is_plain_file()) {
        read_headers(request, job, [&](const Geometry&, const ValueMap& map) {
          all += map.origin();
          return true;
        });
      }
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): its own job reports that.
    }
  }
  return all;
}

}  // namespace grayhound::engine
