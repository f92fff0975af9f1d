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
  std::string name;  ///< "count", "r", "g", "b", "a", or "c0" and so on.
  std::span<const std::uint64_t> bins;
  std::span<const std::uint64_t> outside;  ///< Indexed by Outside.
};

using HistogramView = std::vector<Series>;

/// Which of the histograms in a Tally's counts are shown.
struct Columns {
  /// Those of red, green, blue and alpha come first, and then those of other bands.
  static constexpr std::size_t kFirstBand = 4;

  std::size_t colours = 1;  ///< 1 for the only histogram; else 0, 3, or 4 with alpha.
  std::size_t bands = 0;
};

HistogramView view_histogram(std::span<const std::uint64_t> slots, std::size_t bins,
                             Columns columns = {});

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
