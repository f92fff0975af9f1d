#include "app/commands/hist_report.hpp"

#include <algorithm>

#include "io/file/path.hpp"
#include "io/report/plot.hpp"

namespace grayhound::app {

HistReport::HistReport(const Invocation& context) : context_(context), options_(context.options) {
  // The chart takes the place of a table that nobody has asked for.
  if (!options_.chart || options_.output || options_.json || options_.itemises()) {
    table_.emplace(options_.output.value_or("-"), io::OutputOptions{.streams = true});
  }
  if (options_.plot) plot_.emplace(*options_.plot);
}

void HistReport::write_rows(HistTable& table, const Origin& origin, const std::string& rows) {
  if (!table_) return;
  if (!std::exchange(has_header_, true)) context_.console.print(*table_, table.header(origin));
  context_.console.print(*table_, rows);
}

void HistReport::add_file(HistTable& table, const Job& job, const Outcome& outcome) {
  if (outcome.status != Outcome::Status::done) return;
  const Tally& tally = outcome.tally;
  if (!options_.json && tally.origin.bands > table.columns(tally.origin).bands) {
    context_.console.say(Console::Level::note, job.source.name,
                         "the table has no columns for some of its bands; --json gives them all");
  }
  write_rows(table, tally.origin,
             options_.per_page ? outcome.record : table.rows({context_, job}, tally));
}

void HistReport::write_plot(const Totals& totals, const io::Histogram& histogram,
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
      .x_label = histogram.binning == nullptr             ? "Bin"
                 : options_.takes_own_values() || !pixels ? "Value"
                 : options_.channels                      ? "Level"
                                                          : "Gray level",
      .y_label = pixels ? "Pixels" : "Count",
      .log = options_.log,
  };
  const auto write =
      io::extension_of(options_.plot.value_or("")) == "svg" ? io::write_svg : io::write_png;
  write(io::plot_histogram(histogram, style), output);
}

void HistReport::finish(HistTable& table, const Totals& totals) {
  const io::Histogram histogram = table.histogram_of(totals.tally);
  note_uncounted(context_, histogram);
  if (options_.edges && !options_.itemises() && histogram.binning == nullptr) {
    context_.console.say(
        Console::Level::note,
        "the inputs' types have different ranges, so the bins have no edges; give --range");
  }
  if (table_)
    write_rows(table, totals.tally.origin, options_.itemises() ? "" : table.rows({}, totals.tally));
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
