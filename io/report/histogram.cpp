#include "io/report/histogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

namespace grayhound::io {
namespace {

std::uint64_t total_of(const Series& series) {
  return std::accumulate(series.bins.begin(), series.bins.end(), std::uint64_t{0});
}

/// The bin of the element that has `rank` others before it.
double bin_at_rank(const Series& series, std::uint64_t rank) {
  std::size_t bin = 0;
  while (rank >= series.bins[bin]) rank -= series.bins[bin++];
  return static_cast<double>(bin);
}

double mean_of(const Series& series, std::uint64_t total,
               const std::function<double(double)>& of_bin) {
  double sum = 0;
  for (std::size_t bin = 0; bin < series.bins.size(); ++bin) {
    sum += of_bin(static_cast<double>(bin)) * static_cast<double>(series.bins[bin]);
  }
  return sum / static_cast<double>(total);
}

using Fields = std::vector<std::pair<std::string_view, std::string>>;

Fields fields_of(const Series& series) {
  const std::uint64_t total = total_of(series);
  const auto statistic = [&](const auto& compute) {
    return total == 0 ? "null" : shortest(compute());
  };
  const auto mean = [&] { return mean_of(series, total, std::identity{}); };
  const auto deviation = [&] {
    return std::sqrt(mean_of(
        series, total, [centre = mean()](double bin) { return (bin - centre) * (bin - centre); }));
  };
  return {
      {"counts", fmt::format("[{}]", joined(series.bins, ","))},
      {"total", std::to_string(total)},
      {"min", statistic([&] { return bin_at_rank(series, 0); })},
      {"max", statistic([&] { return bin_at_rank(series, total - 1); })},
      {"mean", statistic(mean)},
      {"median", statistic([&] {
         return (bin_at_rank(series, (total - 1) / 2) + bin_at_rank(series, total / 2)) / 2;
       })},
      {"stddev", statistic(deviation)},
      {"below", std::to_string(series.outside[kBelow])},
      {"above", std::to_string(series.outside[kAbove])},
      {"nan", std::to_string(series.outside[kNan])},
  };
}

}  // namespace

HistogramView view_histogram(std::span<const std::uint64_t> slots, std::size_t bins,
                             Columns columns) {
  HistogramView view;
  const auto add = [&](std::size_t place, std::string name) {
    const auto own = slots.subspan(place * (bins + kOutsideSlots), bins + kOutsideSlots);
    view.push_back({std::move(name), own.first(bins), own.subspan(bins)});
  };
  for (std::size_t i = 0; i < columns.colours; ++i)
    add(i, columns.colours == 1 ? "count" : std::string(1, "rgba"[i]));
  for (std::size_t i = 0; i < columns.bands; ++i)
    add(Columns::kFirstBand + i, fmt::format("c{}", i));
  return view;
}

std::string csv_header(const HistogramView& histogram) {
  std::string header = "bin";
  for (const Series& series : histogram) header += fmt::format(",{}", series.name);
  return header + '\n';
}

std::string csv_rows(const HistogramView& histogram, std::string_view prefix) {
  std::string rows;
  for (std::size_t bin = 0; bin < histogram[0].bins.size(); ++bin) {
    rows.append(prefix).append(std::to_string(bin));
    for (const Series& series : histogram)
      rows.append(1, ',').append(std::to_string(series.bins[bin]));
    rows += '\n';
  }
  return rows;
}

void add_histogram(JsonObject& object, const HistogramView& histogram) {
  std::vector<Fields> channels(histogram.size());
  std::ranges::transform(histogram, channels.begin(), fields_of);
  for (std::size_t field = 0; field < channels[0].size(); ++field) {
    JsonObject by_channel;
    for (std::size_t i = 0; i < channels.size(); ++i)
      by_channel.raw(histogram[i].name, channels[i][field].second);
    const auto& [key, only] = channels[0][field];
    object.raw(key, channels.size() == 1 ? only : by_channel.str());
  }
}

}  // namespace grayhound::io
