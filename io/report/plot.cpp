#include "io/report/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace grayhound::io {
namespace {

using Anchor = Label::Anchor;

constexpr int kWidth = 800;
constexpr int kHeight = 450;
constexpr double kLeft = 84, kRight = 770, kTop = 68, kBottom = 388;
constexpr Colour kInk = 0x222222, kSoftInk = 0x555555, kGrid = 0xe4e4e4;
constexpr std::size_t kMostSteps = 1024;
constexpr std::size_t kMostTitleCharacters = 64;

struct Look {
  std::string_view name;
  Colour colour;
};

Look look_of(const Series& series) {
  if (series.name == "r") return {"Red", 0xd6382c};
  if (series.name == "g") return {"Green", 0x1e9650};
  if (series.name == "b") return {"Blue", 0x2563d0};
  return {series.name == "a" ? "Alpha" : std::string_view(series.name), 0x44505c};
}

/// The least of 1, 2 and 5 times a power of ten that is at least `rough`.
double round_step(double rough) {
  const double power = std::pow(10, std::floor(std::log10(rough)));
  return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
}

std::string abbreviated(double count) {
  constexpr std::string_view kPrefixes = "kMGTPE";
  std::size_t thousands = 0;
  for (; count >= 1000 && thousands < kPrefixes.size(); ++thousands) count /= 1000;
  return fmt::format("{:g}{}", count, thousands > 0 ? kPrefixes.substr(thousands - 1, 1) : "");
}

std::string shortened(const std::string& title) {
  std::string text = printable(title);
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xc0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= kMostTitleCharacters) return text;
  const std::size_t cut = starts[kMostTitleCharacters / 3];
  return text.replace(cut, starts[starts.size() - 2 * kMostTitleCharacters / 3] - cut, "…");
}

class CountAxis {
 public:
  CountAxis(const Histogram& histogram, bool log) : log_(log) {
    double largest = 1;
    for (const Series& series : histogram.series)
      largest = std::max(largest, static_cast<double>(std::ranges::max(series.bins)));
    if (log) largest = std::max(std::log10(largest), 1.0);
    step_ = std::max(round_step(largest / (log ? 8 : 6)), 1.0);
    ticks_ = static_cast<int>(std::ceil(largest / step_));
    // A count of 1 must stand above the axis.
    bottom_ = log ? -0.4 : 0;
  }

  [[nodiscard]] double y_of_count(double count) const {
    return count == 0 ? kBottom : y_of(log_ ? std::log10(count) : count);
  }

  void draw(Drawing& drawing) const {
    for (int tick = 0; tick <= ticks_; ++tick) {
      const double value = tick * step_;
      drawing.boxes.push_back({kLeft, y_of(value) - 0.5, kRight - kLeft, 1, kGrid});
      drawing.labels.push_back({kLeft - 9, y_of(value) + 4,
                                abbreviated(log_ ? std::pow(10, value) : value), 12, kSoftInk,
                                Anchor::end});
    }
  }

 private:
  [[nodiscard]] double y_of(double value) const {
    return std::lerp(kBottom, kTop, (value - bottom_) / (ticks_ * step_ - bottom_));
  }

  bool log_;
  double step_;
  int ticks_;
  double bottom_;
};

void draw_value_axis(Drawing& drawing, Range range) {
  const double span = std::min(range.high - range.low, std::numeric_limits<double>::max());
  int exponent = 0;
  // Bytes and words read best in eighths.
  const bool binary = span >= 16 && std::frexp(span, &exponent) == 0.5;
  const double step = binary ? span / 8 : round_step(span / 8);
  const double first = std::ceil(range.low / step);
  drawing.boxes.push_back({kLeft, kBottom - 0.5, kRight - kLeft, 1, kSoftInk});
  for (int tick = 0; tick <= 8; ++tick) {
    const double value = (first + tick) * step;
    if (value > range.high + step * 1e-9) break;
    const double x =
        std::lerp(kLeft, kRight, (value / 2 - range.low / 2) / (range.high / 2 - range.low / 2));
    drawing.boxes.push_back({x - 0.5, kBottom, 1, 5, kSoftInk});
    drawing.labels.push_back(
        {x, kBottom + 20, fmt::format("{:.6g}", value + 0.0), 12, kSoftInk, Anchor::middle});
  }
}

/// Where bins outnumber the steps, each step shows its tallest, so that no peak is lost.
std::vector<double> tops_of(const Series& series, const CountAxis& axis) {
  std::vector<double> tops(std::min(series.bins.size(), kMostSteps), kBottom);
  for (std::size_t bin = 0; bin < series.bins.size(); ++bin) {
    double& top = tops[bin * tops.size() / series.bins.size()];
    top = std::min(top, axis.y_of_count(static_cast<double>(series.bins[bin])));
  }
  return tops;
}

}  // namespace

Drawing plot_histogram(const Histogram& histogram, const PlotStyle& style) {
  Drawing drawing{kWidth, kHeight, {}, {}, {}};
  const CountAxis axis(histogram, style.log);
  axis.draw(drawing);
  draw_value_axis(drawing, histogram.axis());
  drawing.labels.push_back({kLeft, 32, shortened(style.title), 17, kInk});
  drawing.labels.push_back(
      {(kLeft + kRight) / 2, kBottom + 46, style.x_label, 13, kInk, Anchor::middle});
  drawing.labels.push_back({26, (kTop + kBottom) / 2,
                            style.y_label + (style.log ? " (log scale)" : ""), 13, kInk,
                            Anchor::middle, true});

  constexpr double kLegendEntry = 72;
  double legend = kRight - kLegendEntry * static_cast<double>(histogram.series.size()) + 16;
  for (const Series& series : histogram.series) {
    const Look look = look_of(series);
    drawing.steps.push_back({kLeft, kRight, kBottom, tops_of(series, axis), look.colour,
                             histogram.series.size() == 1 ? 0.45 : 0.16});
    if (histogram.series.size() == 1) break;
    drawing.boxes.push_back({legend, kTop - 22, 11, 11, look.colour});
    drawing.labels.push_back({legend + 16, kTop - 12, std::string(look.name), 12, kInk});
    legend += kLegendEntry;
  }
  return drawing;
}

}  // namespace grayhound::io
