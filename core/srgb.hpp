#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/dtype.hpp"

// The sRGB curve from +, *, / and sqrt alone. Those round alike everywhere; pow() does not.
namespace grayhound::srgb {

/// The Nth root of a positive, normal number.
template <int N>
GRAYHOUND_SHARED double root(double value) {
  // Dividing the exponent guesses within 7 %, and each Newton step then doubles the digits.
  constexpr std::int64_t kOne = std::int64_t{1023} << 52;
  auto guess = bits_as<double>((bits_as<std::int64_t>(value) - kOne) / N + kOne);
  for (int step = 0; step < 5; ++step) {
    double power = guess;
    for (int i = 2; i < N; ++i) power *= guess;
    guess = ((N - 1) * guess + value / power) * (1.0 / N);
  }
  return guess;
}

GRAYHOUND_SHARED double to_linear(double stored) {
  if (!(stored > 0.04045) || stored > 1e39) return stored / 12.92;
  const double base = (stored + 0.055) / 1.055;
  return base * base * root<5>(base * base);
}

GRAYHOUND_SHARED double from_linear(double light) {
  if (!(light > 0.0031308) || light > 1e100) return light * 12.92;
  const double cube_root = root<3>(light);
  return 1.055 * cube_root * sqrt(sqrt(cube_root)) - 0.055;
}

/// For u8 or u16 with L levels, 2 L numbers in units of 2^-31: the light of each level, and then
/// the least light that rounds to each level.
const std::vector<std::uint32_t>& table(DType type);

}  // namespace grayhound::srgb
