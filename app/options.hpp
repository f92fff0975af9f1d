#pragma once

#include <optional>
#include <string>

#include "engine/runtime.hpp"

namespace grayhound::app {

using namespace engine;

/// A column of stats.
struct StatsColumn {
  enum class Figure : std::uint8_t {
    count,
    nan,
    inf,
    min,
    max,
    sum,
    mean,
    std,
    absmax,
    rms,
    percentile
  };

  std::string name;
  Figure figure;
  std::size_t percentile = 0;  ///< Its place in Request::percentiles.
};

/// The command line, checked: the engine's request, and how to show its results.
struct Options : Request, RuntimeOptions {
  bool quiet = false;
  bool verbose = false;
  bool json = false;
  /// The output of hist, sum or stats is a file of arrays, and not text.
  bool writes_arrays = false;

  std::optional<std::string> histogram_output;

  bool edges = false;
  std::optional<std::string> plot;
  bool chart = false;
  bool log = false;

  bool round_f32 = false;
  bool skip_nan = false;

  std::vector<std::string> column_names;  ///< These are as --columns gives them.
  std::vector<StatsColumn> columns;
};

}  // namespace grayhound::app
