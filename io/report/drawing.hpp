#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/file/output.hpp"

// The few shapes that a plot needs, and the two formats that they are drawn in.
namespace grayhound::io {

/// 0xRRGGBB.
using Colour = std::uint32_t;

struct FilledBox {
  double x, y, width, height;
  Colour colour;
};

/// Equal steps from `left` to `right`, outlined, and tinted down to `base`.
struct Steps {
  double left, right, base;
  std::vector<double> tops;
  Colour colour;
  double tint;

  static constexpr double kOutline = 1.25;
};

struct Label {
  enum class Anchor : std::uint8_t { start, middle, end };

  double x, y;  ///< Of the anchor, on the baseline.
  std::string text;
  double size;
  Colour colour;
  Anchor anchor = Anchor::start;
  bool upwards = false;
};

/// Drawn on white: boxes, then steps, then labels.
struct Drawing {
  int width, height;
  std::vector<FilledBox> boxes;
  std::vector<Steps> steps;
  std::vector<Label> labels;
};

void write_svg(const Drawing& drawing, Output& output);

/// At twice the size, for print and dense screens.
void write_png(const Drawing& drawing, Output& output);

}  // namespace grayhound::io
