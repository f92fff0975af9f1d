#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/binning.hpp"
#include "core/tally.hpp"
#include "io/report/json.hpp"

// Histograms as text.
namespace grayhound::io {

/// Which of a Tally's channels are shown.
struct Columns {
  std::size_t colours = 1;  ///< 1 for the only channel; else 0, 3, or 4 with alpha.
  std::size_t bands = 0;
};

Columns columns_of(const Origin& origin, bool by_channel);

struct Channel {
  std::size_t place;  ///< In a Tally.
  std::string name;   ///< "count", "r", "g", "b", "a", or "c0" and so on.
};

std::vector<Channel> channels_of(Columns columns);

/// The counts of one channel.
struct Series {
  std::string name;
  std::vector<std::uint64_t> bins;
  std::array<std::uint64_t, kOutsideSlots> outside;
};

struct Histogram {
  std::vector<Series> series;
  /// Null where the bins stand for different values in different inputs.
  const Binning* binning;

  [[nodiscard]] std::size_t bins() const { return series.front().bins.size(); }
  /// What the bins span: values, or else their own numbers.
  [[nodiscard]] Range axis() const {
    return binning != nullptr ? binning->range() : Range{0, static_cast<double>(bins())};
  }
};

/// Slots past the end of `slots` count as zero.
Histogram make_histogram(std::span<const std::uint64_t> slots, std::size_t bins,
                         Columns columns = {}, const Binning* binning = nullptr);

std::string csv_header(Columns columns, bool edges = false);
/// Each row begins with `prefix`.
std::string csv_rows(const Histogram& histogram, bool edges = false, std::string_view prefix = {});

/// Adds the counts and their statistics. With several channels, each is an object by channel.
void add_histogram(JsonObject& object, const Histogram& histogram);

struct ChartStyle {
  int columns;
  bool log;
  bool colour;
};

/// Horizontal bars for a terminal, neighbouring bins together.
std::string draw_chart(const Histogram& histogram, const ChartStyle& style);

}  // namespace grayhound::io
