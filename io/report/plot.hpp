#pragma once

#include <string>

#include "io/report/drawing.hpp"
#include "io/report/histogram.hpp"

namespace grayhound::io {

struct PlotStyle {
  std::string title;
  std::string x_label;
  std::string y_label;
  bool log;
};

Drawing plot_histogram(const Histogram& histogram, const PlotStyle& style);

}  // namespace grayhound::io
