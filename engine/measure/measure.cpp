#include "engine/measure/measure.hpp"

#include <map>
#include <mutex>

#include "engine/measure/along_axes.hpp"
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
              .may_list = measurement.binnings != nullptr && !request_.itemises()};
  }

  Total run(const Schedule::Deliver& deliver) const {
    if (request_.auto_range) fit_bins();
    if (!request_.itemises() && !request_.axes.empty())
      return total_along_axes(context_, measurement_, deliver);
    Total total;
    total.tally = run_jobs(context_, first_operation(), [&](std::size_t job, Outcome&& outcome) {
      // The ranks may have shared the file, so that its result is whole only here.
      if (request_.per_file && !outcome.sheet.is_filled && outcome.status == Outcome::Status::done)
        outcome.sheet = sheet_of(&context_.plan.jobs[job].source.name, TallyResult(outcome.tally));
      deliver(job, std::move(outcome));
    });
    if (request_.itemises()) return total;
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

 private:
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
      operation = reading_operation(request_, first_);
    }
    operation.delivers_counts = request_.per_file;
    if (!request_.auto_range) return operation;
    operation.process = [count = operation.process](const Job& job, Worker& worker) {
      if (job.status.kind == io::FileStatus::Kind::other) throw cannot_read_again("--range auto");
      return count(job, worker);
    };
    return operation;
  }

  /// Gives the total of an extra reading of all inputs but pipes. One that fails adds nothing here,
  /// and is reported in the first reading.
  [[nodiscard]] Tally read_again(const Measure& measure) const {
    Operation operation = reading_operation(request_, measure);
    operation.process = [read = operation.process](const Job& job, Worker& worker) {
      return job.is_plain_file() ? read(job, worker) : Outcome{};
    };
    return run_jobs(context_, operation, [](std::size_t, Outcome&&) {});
  }

  void fit_bins() const {
    Moments all;
    for (const Moments& channel : read_again({.sums = Reduction::Sums::moments}).moments)
      all.include(channel.least, channel.greatest);
    measurement_.binnings->fit(Range::spanning(all.least, all.greatest));
  }

  [[nodiscard]] std::string cause_of_change() const {
    for (const Job& job : context_.plan.jobs) {
      if (job.status.kind == io::FileStatus::Kind::other)
        return job.source.name + ": " + cannot_read_again("--percentiles").what();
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
};

}  // namespace

Total measure(const Context& context, const Measurement& measurement,
              const Schedule::Deliver& deliver) {
  return Measuring(context, measurement).run(deliver);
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
