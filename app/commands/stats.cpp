#include <algorithm>
#include <cmath>

#include "app/commands/commands.hpp"
#include "app/commands/report.hpp"

namespace grayhound::app {
namespace {

using Figure = StatsColumn::Figure;

/// The figures of one channel of a result.
class ChannelFigures {
 public:
  ChannelFigures(const Result& result, std::size_t channel)
      : result_(result),
        channel_(channel),
        summary_(result.summary(channel)),
        percentiles_(result.percentiles(channel)) {}

  /// Gives NaN for a figure that needs finite values and has none.
  [[nodiscard]] Number number(const StatsColumn& column) const {
    switch (column.figure) {
      case Figure::count: return summary_.count;
      case Figure::nan: return summary_.nan;
      case Figure::inf: return summary_.inf;
      case Figure::min: return summary_.min;
      case Figure::max: return summary_.max;
      case Figure::sum: return summary_.sum;
      case Figure::mean: return summary_.mean;
      case Figure::std: return summary_.std;
      case Figure::absmax: return std::max(std::abs(summary_.min), std::abs(summary_.max));
      case Figure::rms: return result_.moments(channel_).root_mean_square();
      case Figure::percentile: break;
    }
    return percentiles_[column.percentile];
  }

  [[nodiscard]] std::string text(const StatsColumn& column) const {
    const Number value = number(column);
    if (std::isnan(value)) return "";
    const bool integers = !result_.origin.has_floats();
    if (integers && std::isinf(value)) return result_.moments(channel_).finite_sum().to_decimal();
    const bool is_real = column.figure == Figure::mean || column.figure == Figure::std ||
                         column.figure == Figure::rms;
    return text_of(value, column.figure <= Figure::inf || (integers && !is_real));
  }

 private:
  const Result& result_;
  std::size_t channel_;
  Summary summary_;
  std::vector<Number> percentiles_;
};

std::optional<DType> array_type(Figure figure) {
  if (figure <= Figure::inf) return DType::i64;
  if (figure <= Figure::sum || figure == Figure::absmax) return std::nullopt;
  return DType::f64;
}

class StatsForm final : public Form {
 public:
  using Form::Form;

  std::string header(const Origin& /*first*/, bool /*has_key*/) override {
    std::string text = options_.channels ? "channel," : "";
    for (const StatsColumn& column : options_.columns) text += column.name + ',';
    text.back() = '\n';
    return text;
  }

  std::string rows(const RowKey& key, const Result& result) override {
    std::string text;
    for (const auto& [place, channel] :
         io::channels_of(io::columns_of(result.origin, options_.channels))) {
      const ChannelFigures figures(result, place);
      if (!options_.json) {
        text += key.csv() + (options_.channels ? channel + ',' : "");
        for (const StatsColumn& column : options_.columns) text += figures.text(column) + ',';
        text.back() = '\n';
        continue;
      }
      io::JsonObject object = key.json();
      if (options_.channels) object.text("channel", channel);
      for (const StatsColumn& column : options_.columns) {
        const std::string cell = figures.text(column);
        object.number(column.name, cell.empty() ? "null" : cell);
      }
      text += object.line();
    }
    return text;
  }

  std::vector<ArrayColumn> arrays(const Origin& all) override {
    io::Shape shape;
    if (options_.channels) shape.push_back(io::channels_of(fixed_channels(all)).size());
    std::vector<ArrayColumn> columns;
    columns.reserve(options_.columns.size());
    for (const StatsColumn& column : options_.columns)
      columns.push_back({column.name, array_type(column.figure), shape, options_.channels});
    return columns;
  }

  void append_cells(const Result& result, Cells& cells) override {
    cells.resize(options_.columns.size());
    if (!options_.channels) return append_channel({result, 0}, cells);
    for (const io::Channel& channel : io::channels_of(fixed_channels(result.origin)))
      append_channel({result, channel.place}, cells);
  }

 private:
  void append_channel(const ChannelFigures& figures, Cells& cells) const {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Number value = figures.number(options_.columns[i]);
      const std::optional<DType> type = array_type(options_.columns[i].figure);
      if (!type) append_cell(cells[i], value);
      if (type == DType::i64) append_cell(cells[i], static_cast<std::int64_t>(value));
      if (type == DType::f64) append_cell(cells[i], static_cast<double>(value));
    }
  }
};

}  // namespace

Totals run_stats(const Invocation& context) {
  StatsForm form(context);
  return Report(context, form).run(nullptr);
}

}  // namespace grayhound::app
