#include "core/luma.hpp"

#include <array>

namespace grayhound {

// OpenCV's 15-bit weights, and torchvision's floats.
Weights Weights::bt601() {
  return {Formula::convex, {2 * 9798, 2 * 19235, 2 * 3735}, {0.2989F, 0.5870F, 0.1140F}};
}

Weights Weights::pillow() {
  return {Formula::convex, {19595, 38470, 7471}, {0.299F, 0.587F, 0.114F}};
}

Weights Weights::bt709() { return custom(0.2126, 0.7152, 0.0722); }

Weights Weights::linear() { return {Formula::linear, {}, {}}; }

std::optional<Weights> Weights::named(std::string_view name) {
  if (name == "bt601") return bt601();
  if (name == "pillow") return pillow();
  if (name == "bt709") return bt709();
  if (name == "linear") return linear();
  return std::nullopt;
}

Weights Weights::custom(double red, double green, double blue) {
  const std::array given{red, green, blue};
  Weights weights{};
  bool convex = true;
  std::int32_t total = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    weights.fixed[i] = 2 * static_cast<std::int32_t>(std::lround(given[i] * 32768));
    weights.real[i] = static_cast<float>(given[i]);
    convex = convex && weights.fixed[i] >= 0 && weights.fixed[i] < 65536;
    total += weights.fixed[i];
  }
  weights.formula = convex && total <= 65536 ? Formula::convex : Formula::clamped;
  return weights;
}

}  // namespace grayhound
