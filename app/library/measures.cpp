// info() and the three measures of files. Each result travels through the engine's sheets as bytes,
// because the engine may describe a result that it later discards.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "app/commands/info.hpp"
#include "app/library/library.hpp"
#include "core/api.hpp"
#include "core/stats.hpp"
#include "engine/measure/measure.hpp"
#include "engine/run/dispatcher.hpp"
#include "io/report/histogram.hpp"

namespace grayhound {
namespace app {
namespace {

/// One call's plan, on a runtime of its own.
class Call {
 public:
  Call(Command command, std::span<const files::Source> sources, const files::Options& given,
       const Execution& execution)
      : options(library_options(command, given, execution)), execution_(execution) {
    add_inputs(sources, options);
  }

  void run(const std::function<void(const Context&)>& work) {
    const DefaultFloatMode mode;
    Runtime runtime(options, nullptr, [](const std::string&) {});
    run_polling(runtime, execution_, [&] {
      const Plan plan = make_library_plan(options, runtime.pool);
      work({options, plan, runtime, [](const std::function<void()>& reading) { reading(); }});
    });
  }

  Options options;

 private:
  const Execution& execution_;
};

template <class T>
void append_bytes(std::span<const T> values, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// Measures files, and gives the words that `describe` makes of each channel of each result.
template <class Word>
class FileMeasure {
 public:
  using Describer =
      std::function<std::vector<Word>(const Options&, const Result&, std::size_t channel)>;

  FileMeasure(Call& call, Describer describe)
      : options_(call.options), describe_(std::move(describe)) {
    call.run([this](const Context& context) { run(context); });
  }

  files::Results<Word> results;

 private:
  void run(const Context& context) {
    // Results that are described one by one must all have the same channels.
    if (options_.channels && (options_.itemises() || !options_.axes.empty()))
      announced_ = announced_origin(options_, context.plan);
    for (const PlanNote& note : context.plan.notes) take_note(note.file, note.text);
    if (std::string note = passed_over_note(context.plan); !note.empty())
      results.notes.push_back(std::move(note));
    Binnings binnings(options_);
    const auto describe = [this](const Key&, const Result& result, Cells& cells) {
      cells.resize(1);
      for (const io::Channel& channel : channels_of(result.origin))
        append_bytes<Word>(describe_(options_, result, channel.place), cells[0]);
    };
    const Total total =
        measure(context, {options_.command == Command::hist ? &binnings : nullptr, describe},
                [&](std::size_t job, Outcome&& outcome) {
                  take(context.plan.jobs[job].source.name, outcome);
                });
    if (!total.error.empty()) throw files::Error("", total.error);
    if (!options_.itemises()) add_sheet("", total.sheet);
    if (results.files.size() > 1 || options_.per_file)
      results.shape.insert(results.shape.begin(), std::ssize(results.files));
    results.has_floats = total.tally.origin.has_floats();
    if (options_.channels) {
      for (const io::Channel& channel : channels_of(total.tally.origin))
        results.channels.push_back(channel.name);
      results.shape.push_back(std::ssize(results.channels));
    }
    if (binnings.is_fitted()) {
      const Range range = binnings.of(DType::f64).range();
      results.range = {range.low, range.high};
    }
  }

  [[nodiscard]] std::vector<io::Channel> channels_of(Origin origin) const {
    return io::channels_of(io::columns_of(origin += announced_, options_.channels));
  }

  void take_note(const std::string& file, const std::string& text) {
    if (noted_.insert(text).second) results.notes.push_back(file + ": " + text);
  }

  void take(const std::string& file, const Outcome& outcome) {
    for (const std::string& note : outcome.notes) take_note(file, note);
    if (outcome.status == Outcome::Status::failed) {
      if (!options_.skip_failed) throw files::Error(file, outcome.error);
      results.failures.emplace_back(file, outcome.error);
    }
    if (outcome.status != Outcome::Status::done || !options_.itemises()) return;
    add_sheet(file, outcome.sheet);
    results.files.push_back(file);
  }

  void add_sheet(const std::string& file, const Sheet& sheet) {
    std::vector<std::int64_t> shape;
    shape.reserve(sheet.axes.size());
    for (const KeptAxis& axis : sheet.axes)
      shape.push_back(static_cast<std::int64_t>(axis.range.count));
    const std::size_t channels = channels_of(sheet.origin).size();
    if (!results.files.empty() && (shape != results.shape || channels != channel_count_)) {
      throw files::Error(file, fmt::format("its results have another shape than those of {}; "
                                           "measure each file by itself",
                                           results.files.front()));
    }
    results.shape = shape;
    channel_count_ = channels;
    if (sheet.columns.empty()) return;
    std::size_t at = results.values.size() * sizeof(Word);
    results.values.resize(results.values.size() + sheet.columns[0].size() / sizeof(Word));
    sheet.columns[0].read([&](std::string_view piece) {
      std::memcpy(reinterpret_cast<char*>(results.values.data()) + at, piece.data(), piece.size());
      at += piece.size();
    });
  }

  const Options& options_;
  Describer describe_;
  Origin announced_;
  std::size_t channel_count_ = 0;
  std::set<std::string> noted_;
};

Accumulator sum_of(const Options& options, const Result& result) {
  Accumulator sum = result.moments(0).sum;
  if (options.skip_nan) sum.count -= std::exchange(sum.nans, 0);
  return sum;
}

/// Gives the same results without their values.
template <class To, class From>
files::Results<To> emptied(files::Results<From>& from) {
  return {std::move(from.shape), {},
          std::move(from.files), std::move(from.channels),
          std::move(from.notes), std::move(from.failures),
          from.has_floats,       from.range};
}

}  // namespace

Descriptions describe_files(std::span<const files::Source> sources, const files::Options& options,
                            const Execution& execution) {
  Call call(Command::info, sources, options, execution);
  call.options.json = true;
  Descriptions found;
  call.run([&](const Context& context) {
    found.is_batch = context.plan.jobs.size() != 1 || !context.plan.jobs[0].is_named;
    run_jobs(context, info_operation(call.options), [&](std::size_t job, Outcome&& outcome) {
      if (outcome.status == Outcome::Status::failed)
        throw files::Error(context.plan.jobs[job].source.name, outcome.error);
      if (!outcome.record.empty()) found.objects.push_back(std::move(outcome.record));
    });
  });
  return found;
}

files::Results<Number> figures_of_files(Command command, std::span<const files::Source> sources,
                                        const files::Options& options, const Execution& execution) {
  const auto describe = [](const Options& own, const Result& result, std::size_t channel) {
    if (own.command == Command::sum) {
      const Accumulator sum = sum_of(own, result);
      return std::vector<Number>{result.origin.has_floats() ? sum.to_double() : integer_total(sum)};
    }
    const Summary all = result.summary(channel);
    std::vector<Number> figures{static_cast<Number>(all.count),
                                static_cast<Number>(all.nan),
                                static_cast<Number>(all.inf),
                                all.min,
                                all.max,
                                all.sum,
                                all.mean,
                                all.std};
    std::ranges::copy(result.percentiles(channel), std::back_inserter(figures));
    return figures;
  };
  Call call(command, sources, options, execution);
  files::Results<Number> results = std::move(FileMeasure<Number>(call, describe).results);
  results.shape.push_back(command == Command::sum ? 1 : 8 + std::ssize(call.options.percentiles));
  return results;
}

}  // namespace app

using app::Command;

std::vector<std::string> files::info(std::span<const Source> sources, const Options& options,
                                     const Execution& execution) {
  return app::describe_files(sources, options, execution).objects;
}

files::Results<std::int64_t> files::histogram(std::span<const Source> sources,
                                              const Options& options, const Execution& execution) {
  const auto describe = [](const app::Options& own, const engine::Result& result,
                           std::size_t channel) {
    std::vector<std::uint64_t> slots = result.counts();
    const std::size_t first = channel * (own.bins + kOutsideSlots);
    slots.resize(std::max<std::size_t>(slots.size(), first + own.bins));
    return std::vector<std::int64_t>(slots.data() + first, slots.data() + first + own.bins);
  };
  app::Call call(Command::hist, sources, options, execution);
  Results<std::int64_t> results = std::move(app::FileMeasure<std::int64_t>(call, describe).results);
  results.shape.push_back(call.options.bins);
  return results;
}

files::Results<ExactSum> files::sum(std::span<const Source> sources, const Options& options,
                                    const Execution& execution) {
  const auto describe = [](const app::Options& own, const engine::Result& result, std::size_t) {
    return std::vector{std::bit_cast<ExactSum>(app::sum_of(own, result))};
  };
  app::Call call(Command::sum, sources, options, execution);
  return std::move(app::FileMeasure<ExactSum>(call, describe).results);
}

files::Results<Stats> files::stats(std::span<const Source> sources, const Options& options,
                                   const Execution& execution) {
  // A record is followed by the percentiles.
  constexpr std::size_t kNumberWords = sizeof(Number) / sizeof(std::int64_t);
  const auto describe = [](const app::Options&, const engine::Result& result, std::size_t channel) {
    std::vector<std::int64_t> words =
        record_of(stats_of(result.moments(channel), !result.origin.has_floats()));
    for (const Number value : result.percentiles(channel)) {
      words.resize(words.size() + kNumberWords);
      std::memcpy(&words[words.size() - kNumberWords], &value, sizeof value);
    }
    return words;
  };
  app::Call call(Command::stats, sources, options, execution);
  Results<std::int64_t> words = std::move(app::FileMeasure<std::int64_t>(call, describe).results);
  Results<Stats> results = app::emptied<Stats>(words);
  for (std::span<const std::int64_t> rest = words.values; !rest.empty();) {
    const auto record = leading_record(rest);
    Stats& result = results.values.emplace_back(stats_of_record(record));
    rest = rest.subspan(record.size());
    result.percentiles.resize(call.options.percentiles.size());
    for (Number& value : result.percentiles) {
      std::memcpy(&value, rest.data(), sizeof value);
      rest = rest.subspan(kNumberWords);
    }
  }
  return results;
}

}  // namespace grayhound
