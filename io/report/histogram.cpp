#include "io/report/histogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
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

/// Otsu's threshold: the last bin of the lower class, where the variance between the two classes is
/// greatest. The operations come in OpenCV's order, because rounding decides between equal splits.
std::size_t otsu_bin(const Series& series, std::uint64_t total) {
  constexpr double kLeastShare = std::numeric_limits<float>::epsilon();
  const double unit = 1 / static_cast<double>(total);
  const double mean = mean_of(series, 1, std::identity{}) * unit;
  double lower_share = 0, lower_mean = 0, most_variance = 0;
  std::size_t best = 0;
  for (std::size_t bin = 0; bin < series.bins.size(); ++bin) {
    const double share = static_cast<double>(series.bins[bin]) * unit;
    lower_mean *= lower_share;
    lower_share += share;
    const double upper_share = 1 - lower_share;
    if (std::min(lower_share, upper_share) < kLeastShare) continue;
    lower_mean = (lower_mean + static_cast<double>(bin) * share) / lower_share;
    const double gap = lower_mean - (mean - lower_share * lower_mean) / upper_share;
    const double variance = lower_share * upper_share * gap * gap;
    if (variance > most_variance) best = bin;
    most_variance = std::max(most_variance, variance);
  }
  return best;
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
      {"otsu", total == 0 ? "null" : std::to_string(otsu_bin(series, total))},
  };
}

}  // namespace

Columns columns_of(const Origin& origin, bool by_channel) {
  if (!by_channel) return {};
  return {origin.colours + origin.bands == 0 ? 3 : origin.colours, origin.bands};
}

std::vector<Channel> channels_of(Columns columns) {
  std::vector<Channel> channels;
  channels.reserve(columns.colours + columns.bands);
  for (std::size_t i = 0; i < columns.colours; ++i)
    channels.push_back({i, columns.colours == 1 ? "count" : std::string(1, "rgba"[i])});
  for (std::size_t i = 0; i < columns.bands; ++i)
    channels.push_back({Origin::kFirstBand + i, fmt::format("c{}", i)});
  return channels;
}

Histogram make_histogram(std::span<const std::uint64_t> slots, std::size_t bins, Columns columns,
                         const Binning* binning) {
  Histogram histogram{{}, binning};
  for (auto& [place, name] : channels_of(columns)) {
    Series series{std::move(name), std::vector<std::uint64_t>(bins), {}};
    const std::size_t first = place * (bins + kOutsideSlots);
    for (std::size_t i = 0; i < bins + kOutsideSlots && first + i < slots.size(); ++i)
      (i < bins ? series.bins[i] : series.outside.at(i - bins)) = slots[first + i];
    histogram.series.push_back(std::move(series));
  }
  return histogram;
}

std::string csv_header(Columns columns, bool edges) {
  std::string header = edges ? "bin,low,high" : "bin";
  for (const Channel& channel : channels_of(columns)) header += ',' + channel.name;
  return header + '\n';
}

std::string csv_rows(const Histogram& histogram, bool edges, std::string_view prefix) {
  const auto edge = [&](std::size_t bin) {
    return histogram.binning != nullptr ? shortest(histogram.binning->edge(bin)) : "";
  };
  std::string rows;
  for (std::size_t bin = 0; bin < histogram.bins(); ++bin) {
    rows.append(prefix).append(std::to_string(bin));
    if (edges) rows += fmt::format(",{},{}", edge(bin), edge(bin + 1));
    for (const Series& series : histogram.series)
      rows.append(1, ',').append(std::to_string(series.bins[bin]));
    rows += '\n';
  }
  return rows;
}

void add_histogram(JsonObject& object, const Histogram& histogram) {
  const std::vector<Series>& series = histogram.series;
  std::vector<Fields> channels(series.size());
  std::ranges::transform(series, channels.begin(), fields_of);
  for (std::size_t field = 0; field < channels[0].size(); ++field) {
    JsonObject by_channel;
    for (std::size_t i = 0; i < channels.size(); ++i)
      by_channel.raw(series[i].name, channels[i][field].second);
    const auto& [key, only] = channels[0][field];
    object.raw(key, channels.size() == 1 ? only : by_channel.str());
  }
  const Range axis = histogram.axis();
  object.raw("range", histogram.binning == nullptr
                          ? "null"
                          : fmt::format("[{},{}]", shortest(axis.low), shortest(axis.high)));
}

}  // namespace grayhound::io
