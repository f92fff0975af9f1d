#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/binning.hpp"
#include "io/report/json.hpp"

// Histograms as text.
namespace grayhound::io {

/// The counts of one channel.
struct Series {
  std::string_view name;  ///< "count", "r", "g", "b" or "a".
  std::span<const std::uint64_t> bins;
  std::span<const std::uint64_t> outside;  ///< Indexed by Outside.
};

using HistogramView = std::vector<Series>;

/// Views the first `channels` channels of a Tally's counts.
HistogramView view_histogram(std::span<const std::uint64_t> slots, std::size_t bins, int channels);

std::string csv_header(const HistogramView& histogram);
/// Each row begins with `prefix`.
std::string csv_rows(const HistogramView& histogram, std::string_view prefix = {});

/// Adds the counts and their statistics. With several channels, each value is an object by channel.
void add_histogram(JsonObject& object, const HistogramView& histogram);

struct ChartStyle {
  int columns;
  bool log;
  bool colour;
};

/// Horizontal bars for a terminal, neighbouring bins together.
std::string draw_chart(const HistogramView& histogram, const ChartStyle& style);

}  // namespace grayhound::io
