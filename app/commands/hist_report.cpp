#include "app/commands/hist_report.hpp"

#include <algorithm>

#include "app/commands/counting.hpp"
#include "app/commands/image_values.hpp"
#include "io/file/path.hpp"
#include "io/image/picture.hpp"
#include "io/report/plot.hpp"

namespace grayhound::app {

HistReport::HistReport(const Context& context) : context_(context), options_(context.options) {
  // The chart takes the place of a table that nobody has asked for.
  if (!options_.chart || options_.output || options_.json || options_.per_file) {
    table_.emplace(options_.output.value_or("-"), io::OutputOptions{.streams = true});
  }
  if (options_.plot) plot_.emplace(*options_.plot);
}

io::HistogramView HistReport::view(const Tally& tally) const {
  return io::view_histogram(tally.counts, options_.bins, columns_of(options_, tally));
}

/// The header comes before most files are counted, so this looks ahead. A pipe allows no such look,
/// and is taken to have alpha.
io::Columns HistReport::foresee_columns(const Tally& first) const {
  io::Columns columns = columns_of(options_, first);
  if (!options_.channels) return columns;
  for (const Job& job : context_.plan.jobs) {
    if (job.status.kind == io::FileStatus::Kind::other) {
      if (&job != context_.plan.jobs.data()) columns.colours = 4;
      continue;
    }
    try {
      io::Input input(job.input);
      const io::ImageInfo info =
          io::open_image(io::identify(input, options_.read), input, options_.read)->info();
      if (has_other_bands(info)) {
        columns.bands = std::max<std::size_t>(columns.bands, info.channels);
      } else {
        columns.colours =
            std::max<std::size_t>(columns.colours, io::coding_of(info).alpha != 0 ? 4 : 3);
      }
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): its own job reports that.
    }
  }
  return columns;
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
    io::add_histogram(object.text("file", job.input), view(tally));
    return write_table(object.line());
  }
  const bool is_first = !columns_;
  const io::Columns columns = columns_ ? *columns_ : columns_.emplace(foresee_columns(tally));
  if (columns_of(options_, tally).bands > columns.bands) {
    context_.console.say(Console::Level::note, job.input,
                         "the table has no columns for some of its bands; --json gives them all");
  }
  if (options_.channels)
    tally.reserve_counts((io::Columns::kFirstBand + columns.bands) *
                         (options_.bins + kOutsideSlots));
  const io::HistogramView histogram = io::view_histogram(tally.counts, options_.bins, columns);
  if (is_first) write_table("file," + io::csv_header(histogram));
  write_table(io::csv_rows(histogram, io::csv_name(job.input) + ','));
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
  const io::HistogramView histogram = view(totals.tally);
  note_uncounted(context_, totals.tally);
  if (options_.per_file) {
    if (!options_.json && !columns_) write_table("file," + io::csv_header(histogram));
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
