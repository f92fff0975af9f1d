#include "app/commands/stats_table.hpp"

#include <cmath>

#include "io/report/histogram.hpp"

namespace grayhound::app {
namespace {

/// Integers keep every digit, which a double could not.
std::string text_of(Number value, bool integers) {
  if (!integers || value != std::floor(value) || value >= 0x1p64L)
    return io::shortest(static_cast<double>(value));
  return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                   : std::to_string(static_cast<std::uint64_t>(value));
}

/// Ends early where there are no finite values.
std::vector<std::string> cells_of(const Moments& moments, bool integers) {
  const Accumulator sum = moments.finite_sum();
  std::vector cells{std::to_string(sum.count), std::to_string(moments.sum.nans),
                    std::to_string(moments.sum.infinities())};
  if (sum.count == 0) {
    cells.insert(cells.end(), {"", "", "0"});
  } else {
    cells.insert(cells.end(),
                 {text_of(moments.least, integers), text_of(moments.greatest, integers),
                  integers ? sum.to_decimal() : io::shortest(sum.to_double()),
                  io::shortest(sum.mean()), io::shortest(moments.deviation())});
  }
  return cells;
}

}  // namespace

StatsTable::StatsTable(const Options& options)
    : options_(options), names_{"count", "nan", "inf", "min", "max", "sum", "mean", "std"} {
  for (const double percent : options.percentiles) names_.push_back('p' + io::shortest(percent));
}

std::string StatsTable::columns() const {
  return (options_.channels ? "channel," : "") + io::joined(names_, ",");
}

std::string StatsTable::rows(const RowKey& key, const Tally& tally,
                             const Selection& selection) const {
  const bool integers = !tally.origin.has_floats();
  std::string text;
  for (const auto& [place, channel] :
       io::channels_of(io::columns_of(tally.origin, options_.channels))) {
    const Moments moments = place < tally.moments.size() ? tally.moments[place] : Moments{};
    std::vector<std::string> cells = cells_of(moments, integers);
    for (std::size_t i = 0; i < options_.percentiles.size() && moments.finite_count() > 0; ++i)
      cells.push_back(text_of(selection.percentile(static_cast<int>(place), i), integers));
    cells.resize(names_.size());
    if (!options_.json) {
      text += key.csv() + (options_.channels ? channel + ',' : "") + io::joined(cells, ",") + '\n';
      continue;
    }
    io::JsonObject object = key.json();
    if (options_.channels) object.text("channel", channel);
    for (std::size_t i = 0; i < cells.size(); ++i)
      object.number(names_[i], cells[i].empty() ? "null" : cells[i]);
    text += object.line();
  }
  return text;
}

}  // namespace grayhound::app
