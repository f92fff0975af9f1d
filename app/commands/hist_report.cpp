#include "app/commands/hist_report.hpp"

#include <algorithm>

#include "app/commands/counting.hpp"
#include "io/file/path.hpp"
#include "io/report/plot.hpp"

namespace grayhound::app {

HistReport::HistReport(const Context& context) : context_(context), options_(context.options) {
  // The chart takes the place of a table that nobody has asked for.
  if (!options_.chart || options_.output || options_.json || options_.per_file) {
    table_.emplace(options_.output.value_or("-"), io::OutputOptions{.streams = true});
  }
  if (options_.plot) plot_.emplace(*options_.plot);
}

io::HistogramView HistReport::view(const Tally& tally, bool alpha) const {
  return io::view_histogram(tally.counts, options_.bins, !options_.channels ? 1 : alpha ? 4 : 3);
}

/// The header comes before most files are counted, so this looks ahead. A pipe allows no such look.
bool HistReport::any_input_has_alpha() const {
  return std::ranges::any_of(context_.plan.jobs, [&](const Job& job) {
    if (job.status.kind == io::FileStatus::Kind::other) return &job != context_.plan.jobs.data();
    try {
      io::Input input(job.input);
      return io::open_image(io::identify(input, options_.read), input, options_.read)
          ->info()
          .has_alpha();
    } catch (const FileError&) {
      return false;
    }
  });
}

void HistReport::write_table(const std::string& text) {
  if (table_) context_.console.print(*table_, text);
}

void HistReport::add_file(const Job& job, const Outcome& outcome) {
  if (outcome.status != Outcome::Status::done) return;
  Tally tally = outcome.tally;
  tally.reserve_counts(options_.bins + kOutsideSlots);
  if (options_.json) {
    io::JsonObject object;
    io::add_histogram(object.text("file", job.input), view(tally, tally.alpha_inputs > 0));
    return write_table(object.line());
  }
  if (!alpha_column_) {
    alpha_column_ = options_.channels && (tally.alpha_inputs > 0 || any_input_has_alpha());
    write_table("file," + io::csv_header(view(tally, *alpha_column_)));
  }
  write_table(
      io::csv_rows(view(tally, alpha_column_.value_or(false)), io::csv_name(job.input) + ','));
}

void HistReport::write_plot(const Totals& totals, const io::HistogramView& histogram,
                            io::Output& output) const {
  const std::vector<Job>& jobs = context_.plan.jobs;
  const bool named =
      options_.inputs.size() == 1 && !options_.files_from && options_.inputs[0] != "-";
  std::string subject = named ? options_.inputs[0] : io::counted(totals.done, "input");
  if (named && context_.plan.batch) subject += " (" + io::counted(totals.done, "file") + ')';
  const bool pixels =
      options_.arrays_are_images() || std::ranges::none_of(jobs, [&](const Job& job) {
        const io::Format* const format = presumed_format(options_, job);
        return format == nullptr || format->array;
      });
  const io::PlotStyle style{
      .title = "Histogram of " + subject,
      .x_label = options_.range                    ? "Value"
                 : options_.bins != 256 || !pixels ? "Bin"
                 : options_.channels               ? "Level"
                                                   : "Gray level",
      .y_label = pixels ? "Pixels" : "Count",
      .x_range = options_.range.value_or(Range{0, static_cast<double>(options_.bins)}),
      .log = options_.log,
  };
  const auto write =
      io::extension_of(options_.plot.value_or("")) == "svg" ? io::write_svg : io::write_png;
  write(io::plot_histogram(histogram, style), output);
}

void HistReport::finish(const Totals& totals) {
  const io::HistogramView histogram = view(totals.tally, totals.tally.alpha_inputs > 0);
  note_uncounted(context_, totals.tally);
  if (options_.per_file) {
    if (!options_.json && !alpha_column_) write_table("file," + io::csv_header(histogram));
  } else if (options_.json) {
    io::JsonObject object;
    io::add_histogram(object, histogram);
    write_table(object.line());
  } else {
    write_table(io::csv_header(histogram) + io::csv_rows(histogram));
  }
  if (table_) table_->commit();
  if (plot_) {
    write_plot(totals, histogram, *plot_);
    plot_->commit();
  }
  if (!options_.chart) return;
  const bool output_is_taken =
      table_ && io::inherited_descriptor(options_.output.value_or("-")) == STDOUT_FILENO;
  const Terminal terminal = terminal_at(output_is_taken ? STDERR_FILENO : STDOUT_FILENO);
  io::Output screen(output_is_taken ? "/dev/stderr" : "-", {.streams = true});
  context_.console.print(
      screen, io::draw_chart(histogram, {terminal.columns, options_.log, terminal.colour}));
}

}  // namespace grayhound::app
