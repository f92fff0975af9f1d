#include "io/colour/curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/srgb.hpp"

namespace grayhound::io {
namespace {

/// Curves are compared at these values.
constexpr std::array kProbes{0.03, 0.1, 0.25, 0.5, 0.75, 0.95};
constexpr double kHalfLevel = 0.002;

double logarithm(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent) * std::numbers::sqrt2;
  // This is the series of 2 artanh, whose argument is at most 0.172 here.
  const double ratio = (fraction - 1) / (fraction + 1);
  double sum = 0;
  for (int odd = 19; odd > 0; odd -= 2) sum = sum * ratio * ratio + 1.0 / odd;
  return 2 * ratio * sum + (exponent - 0.5) * std::numbers::ln2;
}

}  // namespace

double exponential(double value) {
  value = std::clamp(value, -700.0, 700.0);
  const double doublings = std::round(value / std::numbers::ln2);
  const double rest = value - doublings * std::numbers::ln2;
  double sum = 1;
  for (int term = 13; term > 0; --term) sum = 1 + sum * (rest / term);
  return std::ldexp(sum, static_cast<int>(doublings));
}

double power(double base, double exponent) {
  return base > 0 ? exponential(exponent * logarithm(base)) : 0;
}

ToneCurve ToneCurve::sampled(const std::function<double(double)>& light) {
  constexpr int kSteps = 1023;
  ToneCurve curve;
  for (int step = 0; step <= kSteps; ++step)
    curve.table.push_back(light(static_cast<double>(step) / kSteps));
  return curve;
}

double ToneCurve::light(double value) const {
  if (table.empty())
    return std::clamp(value < d ? c * value + f : power(a * value + b, gamma) + e, 0.0, 1.0);
  const double place = std::clamp(value, 0.0, 1.0) * static_cast<double>(table.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), table.size() - 2);
  return table[below] + (table[below + 1] - table[below]) * (place - static_cast<double>(below));
}

bool ToneCurve::is_srgb() const {
  return std::ranges::all_of(kProbes, [&](double value) {
    return std::abs(srgb::from_linear(light(value)) - value) <= kHalfLevel;
  });
}

bool ToneCurve::is_near_srgb() const {
  return std::ranges::all_of(kProbes, [&](double value) {
    const double own = light(value);
    return own >= std::min(power(value, 2.301), srgb::to_linear(value - 2 * kHalfLevel)) &&
           own <= std::max(power(value, 2.099), srgb::to_linear(value + 2 * kHalfLevel));
  });
}

bool ToneCurve::is_linear() const {
  return std::ranges::all_of(
      kProbes, [&](double value) { return std::abs(light(value) - value) <= kHalfLevel; });
}

}  // namespace grayhound::io
