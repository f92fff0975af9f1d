#pragma once

#include <functional>
#include <vector>

namespace grayhound::io {

// These are made of +, * and / alone, which round alike everywhere. The C library's do not.
double exponential(double value);
/// Gives 0 for a base that is not positive.
double power(double base, double exponent);

/// The light, from 0 to 1, that each coded value from 0 to 1 stands for.
struct ToneCurve {
  /// Light is (a * value + b) ^ gamma + e from a value of d on, and c * value + f below that.
  double gamma = 1, a = 1, b = 0, c = 0, d = 0, e = 0, f = 0;
  /// If this is not empty, it has the light of evenly spaced values, and replaces the formula.
  std::vector<double> table;

  static ToneCurve sampled(const std::function<double(double)>& light);

  [[nodiscard]] double light(double value) const;
  /// Whether it is sRGB's curve, to about half a level of 8 bits.
  [[nodiscard]] bool is_srgb() const;
  /// Whether it is sRGB's curve, or a gamma from 2.1 to 2.3.
  [[nodiscard]] bool is_near_srgb() const;
  [[nodiscard]] bool is_linear() const;

  bool operator==(const ToneCurve&) const = default;
};

}  // namespace grayhound::io
