#include "io/image/lab.hpp"

#include <algorithm>
#include <span>

#include "core/srgb.hpp"

namespace grayhound::io {
namespace {

// From XYZ over its white to linear sRGB, with Bradford's adaptation. Each row adds up to 1.
constexpr double kMatrix[3][3] = {{3.02198249, -1.61720896, -0.40477353},
                                  {-0.94370931, 1.91613010, 0.02757921},
                                  {0.06938762, -0.22899387, 1.15960625}};

double share_of_white(double root) {
  return root > 6.0 / 29 ? root * root * root : (root - 4.0 / 29) * (108.0 / 841);
}

}  // namespace

std::array<std::uint16_t, 3> lab_to_srgb(double lightness, double a, double b, DType type) {
  const double root = (lightness + 16) / 116;
  const double x = share_of_white(root + a / 500);
  const double y = share_of_white(root);
  const double z = share_of_white(root - b / 200);
  const std::span table(srgb::table(type));
  const auto thresholds = table.subspan(table.size() / 2 + 1);
  std::array<std::uint16_t, 3> rgb{};
  std::ranges::transform(kMatrix, rgb.begin(), [&](const auto& row) {
    const auto light = static_cast<std::uint32_t>(
        std::clamp(row[0] * x + row[1] * y + row[2] * z, 0.0, 1.0) * 0x1p31);
    return static_cast<std::uint16_t>(std::ranges::upper_bound(thresholds, light) -
                                      thresholds.begin());
  });
  return rgb;
}

}  // namespace grayhound::io
