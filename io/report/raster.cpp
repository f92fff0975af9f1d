#include <algorithm>
#include <cmath>

#include "io/format.hpp"
#include "io/report/drawing.hpp"
#include "io/text.hpp"

#define STB_TRUETYPE_IMPLEMENTATION
#define STBTT_STATIC
#include <stb_truetype.h>

// The font is part of the program, so plots look the same on a machine that has none.
asm(".pushsection .rodata\n.balign 16\ngrayhound_font: .incbin \"" GRAYHOUND_FONT_FILE
    "\"\n.popsection");
extern "C" const unsigned char grayhound_font[];

namespace grayhound::io {
namespace {

constexpr int kScale = 2;

class Canvas {
 public:
  Canvas(int width, int height)
      : width_(width), height_(height), pixels_(std::size_t{3} * width * height, 255) {
    if (stbtt_InitFont(&font_, grayhound_font, 0) == 0)
      throw FileError("the built-in font is damaged");
  }

  /// Corners in the drawing's units, snapped to pixels so that edges stay sharp.
  void fill(double left, double top, double right, double bottom, Colour colour,
            double opacity = 1) {
    for (int y = snap(top); y < snap(bottom); ++y) {
      for (int x = snap(left); x < snap(right); ++x) blend(x, y, colour, opacity);
    }
  }

  void draw(const Steps& steps) {
    const double step = (steps.right - steps.left) / static_cast<double>(steps.tops.size());
    constexpr double kHalf = Steps::kOutline / 2;
    double previous = steps.base;
    for (std::size_t i = 0; i <= steps.tops.size(); ++i) {
      const double x = steps.left + static_cast<double>(i) * step;
      const double top = i < steps.tops.size() ? steps.tops[i] : steps.base;
      fill(x - kHalf, std::min(previous, top) - kHalf, x + kHalf, std::max(previous, top) + kHalf,
           steps.colour);
      if (i == steps.tops.size()) break;
      const double next = steps.left + static_cast<double>(i + 1) * step;
      fill(x, top, next, steps.base, steps.colour, steps.tint);
      fill(x, top - kHalf, next, top + kHalf, steps.colour);
      previous = top;
    }
  }

  void draw(const Label& label) {
    const float scale =
        stbtt_ScaleForMappingEmToPixels(&font_, static_cast<float>(label.size * kScale));
    const std::u32string text = characters_of(label.text);
    float width = 0;
    for (const char32_t letter : text) width += advance_of(letter) * scale;
    float pen = -width * static_cast<float>(label.anchor) / 2;
    for (const char32_t letter : text) {
      draw_glyph(label, static_cast<int>(letter), scale, pen);
      pen += advance_of(letter) * scale;
    }
  }

  [[nodiscard]] const std::byte* pixels() const {
    return reinterpret_cast<const std::byte*>(pixels_.data());
  }

 private:
  static int snap(double units) { return static_cast<int>(std::lround(units * kScale)); }

  [[nodiscard]] float advance_of(char32_t letter) const {
    int advance = 0;
    stbtt_GetCodepointHMetrics(&font_, static_cast<int>(letter), &advance, nullptr);
    return static_cast<float>(advance);
  }

  void draw_glyph(const Label& label, int letter, float scale, float pen) {
    const float whole = std::floor(pen);
    int left = 0, top = 0, right = 0, bottom = 0;
    stbtt_GetCodepointBitmapBoxSubpixel(&font_, letter, scale, scale, pen - whole, 0, &left, &top,
                                        &right, &bottom);
    const int width = right - left;
    ByteVector coverage(static_cast<std::size_t>(width) * (bottom - top));
    stbtt_MakeCodepointBitmapSubpixel(&font_, coverage.data(), width, bottom - top, width, scale,
                                      scale, pen - whole, 0, letter);
    for (std::size_t i = 0; i < coverage.size(); ++i) {
      const int along = static_cast<int>(whole) + left + static_cast<int>(i) % width;
      const int down = top + static_cast<int>(i) / width;
      blend(snap(label.x) + (label.upwards ? down : along),
            snap(label.y) + (label.upwards ? -along : down), label.colour, coverage[i] / 255.0);
    }
  }

  void blend(int x, int y, Colour colour, double opacity) {
    if (x < 0 || y < 0 || x >= width_ || y >= height_) return;
    for (std::size_t channel = 0; channel < 3; ++channel) {
      std::uint8_t& sample = pixels_[(static_cast<std::size_t>(y) * width_ + x) * 3 + channel];
      sample = static_cast<std::uint8_t>(
          std::lround(std::lerp(sample, colour >> (16 - 8 * channel) & 255U, opacity)));
    }
  }

  int width_;
  int height_;
  ByteVector pixels_;
  stbtt_fontinfo font_{};
};

}  // namespace

void write_png(const Drawing& drawing, Output& output) {
  Canvas canvas(drawing.width * kScale, drawing.height * kScale);
  for (const FilledBox& box : drawing.boxes)
    canvas.fill(box.x, box.y, box.x + box.width, box.y + box.height, box.colour);
  for (const Steps& steps : drawing.steps) canvas.draw(steps);
  for (const Label& label : drawing.labels) canvas.draw(label);
  ImageInfo info;
  info.width = std::uint64_t{kScale} * drawing.width;
  info.height = std::uint64_t{kScale} * drawing.height;
  info.channels = 3;
  info.metadata.set_dpi(96 * kScale, 96 * kScale);
  const auto writer = kPng.write(output, {.quality = {}, .compression = 6});
  writer->start(info);
  writer->write(canvas.pixels(), info.pixels());
  writer->finish();
}

}  // namespace grayhound::io
