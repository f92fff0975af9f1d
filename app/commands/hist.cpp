#include <fmt/core.h>

#include <algorithm>

#include "app/commands/commands.hpp"
#include "app/commands/report.hpp"
#include "io/file/path.hpp"
#include "io/report/plot.hpp"

namespace grayhound::app {
namespace {

class HistForm final : public Form {
 public:
  HistForm(const Invocation& context, Binnings& binnings) : Form(context), binnings_(binnings) {}

  /// Gives a histogram that has the counts' own channels.
  [[nodiscard]] io::Histogram histogram_of(std::span<const std::uint64_t> counts,
                                           const Origin& origin) const {
    return io::make_histogram(counts, options_.bins, io::columns_of(origin, options_.channels),
                              binnings_.common_to(origin));
  }

  std::string header(const Origin& first, bool /*has_key*/) override {
    return io::csv_header(fixed_channels(first), has_edges());
  }

  std::string rows(const RowKey& key, const Result& result) override {
    if (!options_.json) return io::csv_rows(with_fixed_channels(result), has_edges(), key.csv());
    io::JsonObject object = key.json();
    io::add_histogram(object, histogram_of(result.counts(), result.origin));
    return object.line();
  }

  std::vector<ArrayColumn> arrays(const Origin& all) override {
    std::vector<ArrayColumn> columns{{"count", DType::i64, {options_.bins}}};
    if (options_.channels)
      columns[0].shape.insert(columns[0].shape.begin(),
                              io::channels_of(fixed_channels(all)).size());
    const Binning* const binning = binnings_.common_to(all);
    if (binning == nullptr) return columns;
    std::vector<double>& edges = columns.emplace_back("edges").constants;
    for (std::size_t bin = 0; bin <= options_.bins; ++bin) edges.push_back(binning->edge(bin));
    return columns;
  }

  void append_cells(const Result& result, Cells& cells) override {
    cells.resize(1);
    for (const io::Series& series : with_fixed_channels(result).series) {
      for (const std::uint64_t count : series.bins) append_cell(cells[0], count);
    }
  }

 private:
  /// Bins that the user did not ask to be fitted would mean nothing without their edges.
  [[nodiscard]] bool has_edges() const {
    return options_.edges || (binnings_.is_fitted() && !options_.auto_range);
  }

  io::Histogram with_fixed_channels(const Result& result) {
    return io::make_histogram(result.counts(), options_.bins, fixed_channels(result.origin),
                              binnings_.common_to(result.origin));
  }

  Binnings& binnings_;
};

void write_plot(const Invocation& context, const Totals& totals, const io::Histogram& histogram,
                bool has_own_values, io::Output& output) {
  const Options& options = context.options;
  const bool named = options.inputs.size() == 1 && !options.files_from && options.inputs[0] != "-";
  std::string subject = named ? options.inputs[0] : io::counted(totals.done, "input");
  if (named && context.plan.batch) subject += " (" + io::counted(totals.done, "file") + ')';
  const bool pixels =
      options.arrays_are_images() || std::ranges::none_of(context.plan.jobs, [&](const Job& job) {
        const io::Format* const format = presumed_format(options, job);
        return format == nullptr || format->array;
      });
  const io::PlotStyle style{
      .title = "Histogram of " + subject,
      .x_label = histogram.binning == nullptr ? "Bin"
                 : has_own_values || !pixels  ? "Value"
                 : options.channels           ? "Level"
                                              : "Gray level",
      .y_label = pixels ? "Pixels" : "Count",
      .log = options.log,
  };
  const auto write =
      io::extension_of(options.plot.value_or("")) == "svg" ? io::write_svg : io::write_png;
  write(io::plot_histogram(histogram, style), output);
  output.commit();
}

void show_chart(const Invocation& context, const io::Histogram& histogram, bool output_is_taken) {
  const Terminal terminal = terminal_at(output_is_taken ? STDERR_FILENO : STDOUT_FILENO);
  io::Output screen(output_is_taken ? "/dev/stderr" : "-", {.streams = true});
  context.console.print(
      screen, io::draw_chart(histogram, {terminal.columns, context.options.log, terminal.colour}));
}

}  // namespace

void note_uncounted(const Invocation& context, const io::Histogram& histogram) {
  std::array<std::uint64_t, kOutsideSlots> outside{};
  for (const io::Series& series : histogram.series) {
    for (std::size_t i = 0; i < outside.size(); ++i) outside[i] += series.outside[i];
  }
  if (outside == decltype(outside){}) return;
  context.console.say(Console::Level::note,
                      fmt::format("in no bin: {} below the range, {} above it, {} NaN",
                                  outside[kBelow], outside[kAbove], outside[kNan]));
}

Totals run_hist(const Invocation& context) {
  const Options& options = context.options;
  Binnings binnings(options);
  HistForm form(context, binnings);
  // The chart takes the place of a table that nobody has asked for.
  const bool has_table = !options.chart || options.output || options.json || options.itemises() ||
                         !options.axes.empty();
  Report report(context, form, has_table);
  std::optional<io::Output> plot;
  if (options.plot && context.reports()) plot.emplace(*options.plot);

  Totals totals = report.run(&binnings, [&](const Job& job, const Outcome& outcome) {
    const Origin& origin = outcome.tally.origin;
    if (options.itemises() && !options.json && origin.bands > form.fixed_channels(origin).bands) {
      context.console.say(Console::Level::note, job.source.name,
                          "the table has no columns for some of its bands; --json gives them all");
    }
  });
  if (!context.reports() || !totals.has_result()) return totals;
  const io::Histogram histogram = form.histogram_of(totals.tally.counts, totals.tally.origin);
  note_uncounted(context, histogram);
  if (options.writes_arrays && binnings.is_fitted() && !options.auto_range) {
    // An array of counts has no place for the edges.
    const Range range = binnings.of(DType::f64).range();
    context.console.say(Console::Level::note,
                        fmt::format("the bins span the values, from {} to {}; --range chooses",
                                    io::shortest(range.low), io::shortest(range.high)));
  }
  if (options.edges && !options.itemises() && histogram.binning == nullptr) {
    context.console.say(
        Console::Level::note,
        "the inputs' types have different ranges, so the bins have no edges; give --range");
  }
  if (plot)
    write_plot(context, totals, histogram, options.takes_own_values() || binnings.is_fitted(),
               *plot);
  if (options.chart)
    show_chart(
        context, histogram,
        has_table && io::inherited_descriptor(options.output.value_or("-")) == STDOUT_FILENO);
  return totals;
}

}  // namespace grayhound::app
