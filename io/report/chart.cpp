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

}  // namespace

std::string draw_chart(const HistogramView& histogram, const ChartStyle& style) {
  const std::size_t bins = histogram[0].bins.size();
  const auto group = divide_up<std::size_t>(bins, histogram.size() == 1 ? 32 : 16);
  const auto count_from = [&](const Series& series, std::size_t first) {
    const auto part = series.bins.subspan(first, std::min(group, bins - first));
    return std::accumulate(part.begin(), part.end(), std::uint64_t{0});
  };
  const auto length_of = [&](std::uint64_t count) {
    return style.log ? std::log1p(static_cast<double>(count)) : static_cast<double>(count);
  };
  std::uint64_t largest = 1;
  for (const Series& series : histogram) {
    for (std::size_t first = 0; first < bins; first += group)
      largest = std::max(largest, count_from(series, first));
  }
  const std::size_t label_width =
      group == 1 ? std::to_string(bins).size() : 2 * std::to_string(bins).size() + 1;
  const std::size_t count_width = with_commas(largest).size();
  const int room = std::max(style.columns - static_cast<int>(label_width + count_width) - 5, 10);

  std::string chart;
  for (const Series& series : histogram) {
    if (histogram.size() > 1) chart += fmt::format("{}\n", series.name);
    for (std::size_t first = 0; first < bins; first += group) {
      const std::size_t last = std::min(first + group, bins) - 1;
      const std::uint64_t count = count_from(series, first);
      chart += fmt::format(
          "{:>{}}  {:>{}} │{}{}{}\n",
          first == last ? std::to_string(first) : fmt::format("{}-{}", first, last), label_width,
          with_commas(count), count_width, style.colour ? escape_for(series.name) : "",
          bar_of(length_of(count) / length_of(largest) * room), style.colour ? "\33[0m" : "");
    }
  }
  return chart;
}

}  // namespace grayhound::io
