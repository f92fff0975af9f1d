#include "app/commands/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/containers/compression.hpp"
#include "io/containers/container.hpp"
#include "io/file/path.hpp"
#include "io/format.hpp"

namespace grayhound::app {
namespace {

/// The pages of several files could not be told apart without their names.
bool names_files(const Invocation& context) {
  return context.options.per_file || (context.options.per_page && context.plan.batch);
}

std::string text_at(const KeptAxis& axis, std::uint64_t place) {
  if (axis.coordinate.empty()) return std::to_string(axis.range.at(place));
  const Number value = axis.coordinate[place];
  if (axis.coordinate_type == DType::f32) return io::shortest(static_cast<float>(value));
  return text_of(value, !is_float(axis.coordinate_type));
}

std::vector<std::string> names_of(std::span<const KeptAxis> axes) {
  std::vector<std::string> names(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) names[i] = column_name(axes, i);
  return names;
}

}  // namespace

RowKey::RowKey(const Invocation& context, const Key& key)
    : key_(key), file_(names_files(context) ? key.file : nullptr) {}

std::string RowKey::csv() const {
  std::string text = file_ != nullptr ? io::csv_name(*file_) + ',' : "";
  const std::vector<std::uint64_t> places = key_.places();
  for (std::size_t i = 0; i < places.size(); ++i) text += text_at(key_.axes[i], places[i]) + ',';
  return text;
}

io::JsonObject RowKey::json() const {
  io::JsonObject object;
  if (file_ != nullptr) object.text("file", *file_);
  const std::vector<std::uint64_t> places = key_.places();
  for (std::size_t i = 0; i < places.size(); ++i)
    object.number(column_name(key_.axes, i), text_at(key_.axes[i], places[i]));
  return object;
}

io::Columns Form::fixed_channels(const Origin& first) {
  std::call_once(settled_, [&] {
    // Some results are described on many threads and ranks, none of which can know the first.
    const bool has_first = !options_.keeps_inputs_whole();
    Origin all = has_first ? first : Origin{};
    if (options_.channels && (options_.itemises() || !options_.axes.empty()))
      all += announced_origin(options_, context_.plan);
    for (const Job& job : context_.plan.jobs) {
      // A pipe allows no look ahead, and is taken to have alpha.
      if (job.status.kind == io::FileStatus::Kind::other && options_.itemises() &&
          (!has_first || &job != context_.plan.jobs.data()))
        all.colours = 4;
    }
    channels_ = io::columns_of(all, options_.channels);
  });
  return channels_;
}

Report::Report(const Invocation& context, Form& form, bool has_output)
    : context_(context), form_(form), has_output_(has_output) {
  if (!has_output || !context.reports()) return;
  if (context.options.writes_arrays) {
    arrays_.emplace(context.options.output.value_or(""), names_files(context));
  } else {
    const std::string path = context.options.output.value_or("-");
    const io::Format* const format = io::format_of_extension(io::extension_of(path));
    if (io::container_of_name(path) != nullptr || io::compression_of_name(path) ||
        (format != nullptr && !format->headerless)) {
      context.console.say(Console::Level::note, path,
                          "it gets text, despite its name; .npy, .npz and .tif get arrays");
    }
    text_.emplace(path, io::OutputOptions{.streams = true});
  }
}

void Report::write_header(const Sheet& sheet) {
  axis_names_ = names_of(sheet.axes);
  std::string keys = names_files(context_) ? "file," : "";
  for (const std::string& name : *axis_names_) keys += io::csv_name(name) + ',';
  const std::string columns =
      context_.options.json ? "" : form_.header(sheet.origin, !keys.empty());
  if (text_ && !columns.empty()) context_.console.print(*text_, keys + columns);
}

void Report::write(const Sheet& sheet, const std::string& subject) {
  std::string misfit;
  if (arrays_) misfit = arrays_->add(sheet);
  if (text_ && !axis_names_) write_header(sheet);
  if (text_ && !context_.options.json && names_of(sheet.axes) != axis_names_) {
    misfit =
        fmt::format("it keeps the axes ({}), but the table has columns for ({}); --json takes both",
                    io::joined(names_of(sheet.axes), ", "),
                    io::joined(axis_names_.value_or(std::vector<std::string>{}), ", "));
  }
  if (!misfit.empty()) {
    ++misfits_;
    return context_.console.say(Console::Level::error, subject, misfit);
  }
  if (!text_ || sheet.columns.empty()) return;
  // The console escapes characters, so it must not get a part of one.
  std::string lines;
  sheet.columns[0].read([&](std::string_view piece) {
    const std::size_t whole = piece.rfind('\n') + 1;
    if (whole > 0)
      context_.console.print(*text_, std::exchange(lines, {}).append(piece.substr(0, whole)));
    lines += piece.substr(whole);
  });
}

Totals Report::run(Binnings* binnings, const Print& print) {
  const Options& options = context_.options;
  const auto describe = [&](const Key& key, const Result& result, Cells& cells) {
    if (options.writes_arrays) return form_.append_cells(result, cells);
    cells.resize(1);
    if (has_output_) cells[0] += form_.rows({context_, key}, result);
  };
  Total total;
  Totals totals = report_batch(
      context_,
      [&](const Schedule::Deliver& deliver) {
        total = measure(context_, {binnings, describe}, deliver);
        return std::move(total.tally);
      },
      [&](const Job& job, const Outcome& outcome) {
        if (outcome.status != Outcome::Status::done) return;
        if (print) print(job, outcome);
        if (options.itemises()) write(outcome.sheet, job.source.name);
      });
  if (!total.error.empty()) {
    if (context_.reports()) context_.console.say(Console::Level::error, total.error);
    return {.failed = 1};
  }
  if (!context_.reports() || !totals.has_result()) return totals;
  if (!options.itemises()) write(total.sheet, "");
  totals.failed += misfits_;
  if (text_ && !axis_names_)
    write_header({.axes = std::vector<KeptAxis>(options.per_page ? 1 : 0, {"page"})});
  if (text_) text_->commit();
  if (arrays_) arrays_->commit(form_.arrays(arrays_->origin()), totals.failed > 0);
  return totals;
}

}  // namespace grayhound::app
