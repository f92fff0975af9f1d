#include <fmt/core.h>

#include <array>

#include "io/report/drawing.hpp"
#include "io/text.hpp"

namespace grayhound::io {

void write_svg(const Drawing& drawing, Output& output) {
  output.write(fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="DejaVu Sans, Verdana, sans-serif">)"
      "\n<rect width=\"{0}\" height=\"{1}\" fill=\"#ffffff\"/>\n",
      drawing.width, drawing.height));
  for (const FilledBox& box : drawing.boxes) {
    output.write(fmt::format(
        "<rect x=\"{:.2f}\" y=\"{:.2f}\" width=\"{:.2f}\" height=\"{:.2f}\" fill=\"#{:06x}\"/>\n",
        box.x, box.y, box.width, box.height, box.colour));
  }
  for (const Steps& steps : drawing.steps) {
    std::string path = fmt::format("M{:.2f} {:.2f}", steps.left, steps.base);
    const double step = (steps.right - steps.left) / static_cast<double>(steps.tops.size());
    double x = steps.left;
    for (const double top : steps.tops) path += fmt::format("V{:.2f}H{:.2f}", top, x += step);
    output.write(
        fmt::format("<path d=\"{0}V{1:.2f}\" fill=\"#{2:06x}\" fill-opacity=\"{3}\" "
                    "stroke=\"#{2:06x}\" stroke-width=\"{4}\"/>\n",
                    path, steps.base, steps.colour, steps.tint, Steps::kOutline));
  }
  constexpr std::array<std::string_view, 3> kAnchors{"start", "middle", "end"};
  for (const Label& label : drawing.labels) {
    output.write(
        fmt::format("<text transform=\"translate({:.2f} {:.2f}){}\" font-size=\"{}\" "
                    "fill=\"#{:06x}\" text-anchor=\"{}\">{}</text>\n",
                    label.x, label.y, label.upwards ? " rotate(-90)" : "", label.size, label.colour,
                    kAnchors.at(static_cast<std::size_t>(label.anchor)), xml_text(label.text)));
  }
  output.write("</svg>\n");
}

}  // namespace grayhound::io
