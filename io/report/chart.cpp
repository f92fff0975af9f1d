#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "io/report/histogram.hpp"

namespace grayhound::io {
namespace {

std::string bar_of(double cells) {
  constexpr std::array<std::string_view, 8> kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  // Rounded up, so that only an empty bin shows nothing.
  const auto eighths = static_cast<std::size_t>(std::ceil(cells * 8));
  std::string bar;
  for (std::size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return bar.append(kEighths.at(eighths % 8));
}

std::string_view escape_for(std::string_view name) {
  return name == "r" ? "\33[31m" : name == "g" ? "\33[32m" : name == "b" ? "\33[34m" : "\33[39m";
}

/// The values in the bins from `first` to before `end`.
std::string label_of(const Histogram& histogram, std::size_t first, std::size_t end) {
  const Binning* const binning = histogram.binning;
  auto low = static_cast<double>(first), high = static_cast<double>(end - 1);
  if (binning != nullptr) {
    low = binning->edge(first);
    high = binning->edge(end);
    const Range range = binning->range();
    const double width = (range.high - range.low) / static_cast<double>(histogram.bins());
    const double farthest = std::max(-range.low, range.high);
    if (is_float(binning->type()) || width < 1 || farthest > 1e15) {
      // Enough digits to tell neighbouring edges apart.
      const double digits = std::clamp(std::log10(farthest / width) + 2, 3.0, 17.0);
      return fmt::format("{0:.{2}g} to {1:.{2}g}", low, high, static_cast<int>(digits));
    }
    const bool holds_top =
        end == histogram.bins() && range != Binning::default_range(binning->type());
    low = std::ceil(low);
    high = holds_top ? std::floor(high) : std::ceil(high) - 1;
  }
  if (low == high) return shortest(low);
  return shortest(low) + (histogram.axis().low < 0 ? " to " : "-") + shortest(high);
}

}  // namespace

std::string draw_chart(const Histogram& histogram, const ChartStyle& style) {
  const std::size_t bins = histogram.bins();
  const auto group = divide_up<std::size_t>(bins, histogram.series.size() == 1 ? 32 : 16);
  const auto count_from = [&](const Series& series, std::size_t first) {
    const auto part = std::span(series.bins).subspan(first, std::min(group, bins - first));
    return std::accumulate(part.begin(), part.end(), std::uint64_t{0});
  };
  const auto length_of = [&](std::uint64_t count) {
    return style.log ? std::log1p(static_cast<double>(count)) : static_cast<double>(count);
  };
  std::uint64_t largest = 1;
  for (const Series& series : histogram.series) {
    for (std::size_t first = 0; first < bins; first += group)
      largest = std::max(largest, count_from(series, first));
  }
  std::vector<std::string> labels;
  std::size_t label_width = 0;
  for (std::size_t first = 0; first < bins; first += group) {
    labels.push_back(label_of(histogram, first, std::min(first + group, bins)));
    label_width = std::max(label_width, labels.back().size());
  }
  const std::size_t count_width = with_commas(largest).size();
  const int room = std::max(style.columns - static_cast<int>(label_width + count_width) - 5, 10);

  std::string chart;
  for (const Series& series : histogram.series) {
    if (histogram.series.size() > 1) chart += fmt::format("{}\n", series.name);
    for (std::size_t first = 0; first < bins; first += group) {
      const std::uint64_t count = count_from(series, first);
      chart += fmt::format(
          "{:>{}}  {:>{}} │{}{}{}\n", labels[first / group], label_width, with_commas(count),
          count_width, style.colour ? escape_for(series.name) : "",
          bar_of(length_of(count) / length_of(largest) * room), style.colour ? "\33[0m" : "");
    }
  }
  return chart;
}

}  // namespace grayhound::io
