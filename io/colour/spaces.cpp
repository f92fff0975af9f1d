#include "io/colour/spaces.hpp"

#include <algorithm>
#include <array>

namespace grayhound::io {
namespace {

struct Primaries {
  int code;
  std::array<double, 8> xy;  ///< Red, green, blue and white.
};

constexpr std::array kPrimaries{
    Primaries{1, {0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{4, {0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.31, 0.316}},
    Primaries{5, {0.64, 0.33, 0.29, 0.6, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{6, {0.63, 0.34, 0.31, 0.595, 0.155, 0.07, 0.3127, 0.329}},
    Primaries{7, {0.63, 0.34, 0.31, 0.595, 0.155, 0.07, 0.3127, 0.329}},
    Primaries{8, {0.681, 0.319, 0.243, 0.692, 0.145, 0.049, 0.31, 0.316}},
    Primaries{9, {0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329}},
    Primaries{11, {0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351}},
    Primaries{12, {0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329}},
    Primaries{22, {0.63, 0.34, 0.295, 0.605, 0.155, 0.077, 0.3127, 0.329}},
};

bool is_unspecified(int code) { return code == 0 || code == 2; }

}  // namespace

std::optional<ToneCurve> curve_of_transfer(int transfer) {
  switch (transfer) {
    case 1:
    case 6:
    case 11:
    case 12:
    case 14:
    case 15: return ToneCurve{1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081};
    case 4: return ToneCurve{2.2};
    case 5: return ToneCurve{2.8};
    case 7: return ToneCurve{1 / 0.45, 1 / 1.1115, 0.1115 / 1.1115, 1 / 4.0, 0.0913};
    case 8: return ToneCurve{};
    case 9: return ToneCurve::sampled([](double value) { return power(10, 2 * (value - 1)); });
    case 10: return ToneCurve::sampled([](double value) { return power(10, 2.5 * (value - 1)); });
    case 13: return ToneCurve{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
    case 17: return ToneCurve{2.6};
    default: return std::nullopt;
  }
}

bool is_srgb(int primaries, int transfer) {
  return (primaries == 1 || is_unspecified(primaries)) &&
         (transfer == 13 || is_unspecified(transfer));
}

std::optional<module::RgbSpace> space_of(int primaries, int transfer) {
  const auto* const found =
      std::ranges::find(kPrimaries, is_unspecified(primaries) ? 1 : primaries, &Primaries::code);
  const auto curve = curve_of_transfer(is_unspecified(transfer) ? 13 : transfer);
  if (found == kPrimaries.end() || !curve || !curve->table.empty()) return std::nullopt;
  const auto& [red_x, red_y, green_x, green_y, blue_x, blue_y, white_x, white_y] = found->xy;
  return {{red_x, red_y, green_x, green_y, blue_x, blue_y, white_x, white_y, curve->gamma, curve->a,
           curve->b, curve->c, curve->d}};
}

}  // namespace grayhound::io
