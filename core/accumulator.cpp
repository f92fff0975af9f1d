#include "core/accumulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/rounding.hpp"

namespace grayhound {
namespace {

constexpr int kUnitLimb = Accumulator::kUnitBit / 32;

/// The sign and absolute value of an accumulator's finite part.
class Magnitude {
 public:
  explicit Magnitude(const Accumulator& sum)
      : digits_(std::to_array(sum.limbs)), negative_(take_sign(digits_)) {}

  template <class Float>
  [[nodiscard]] Float round() const {
    return round_to<Float>(leading_bits(digits_, -Accumulator::kUnitBit, negative_));
  }

  [[nodiscard]] double mean(std::int64_t count) const {
    return round_quotient(digits_, -Accumulator::kUnitBit, negative_, count);
  }

  /// Uses up the digits.
  std::string take_decimal() {
    std::string text;
    do {
      text += static_cast<char>('0' + divide_limbs(std::span(digits_).subspan(kUnitLimb), 10));
    } while (any(kUnitLimb, Accumulator::kLimbs));
    if (negative_) text += '-';
    std::ranges::reverse(text);
    if (any(0, kUnitLimb)) text += '.';
    while (any(0, kUnitLimb)) {
      for (int i = 0; i < kUnitLimb; ++i) digits_[i] *= 10;
      carry_limbs(std::span(digits_).first(kUnitLimb + 1));
      text += static_cast<char>('0' + std::exchange(digits_[kUnitLimb], 0));
    }
    return text;
  }

 private:
  [[nodiscard]] bool any(int first, int end) const {
    return width_of_limbs(std::span(digits_).subspan(first, end - first)) > 0;
  }

  std::array<std::int64_t, Accumulator::kLimbs> digits_;
  bool negative_;
};

}  // namespace

void Accumulator::add(std::int64_t value, int exponent) {
  const LimbPieces pieces = split_at_bit(value, exponent + kUnitBit);
  limbs[pieces.first] += pieces.low;
  limbs[pieces.first + 1] += pieces.middle;
  limbs[pieces.first + 2] += pieces.high;
}

void Accumulator::carry() { carry_limbs(limbs); }

Accumulator& Accumulator::operator+=(const Accumulator& other) {
  for (int i = 0; i < kLimbs; ++i) limbs[i] += other.limbs[i];
  carry();
  count += other.count;
  nans += other.nans;
  positive_infinities += other.positive_infinities;
  negative_infinities += other.negative_infinities;
  return *this;
}

double Accumulator::to_double() const {
  return is_finite() ? Magnitude(*this).round<double>() : non_finite<double>();
}

float Accumulator::to_float() const {
  return is_finite() ? Magnitude(*this).round<float>() : non_finite<float>();
}

double Accumulator::mean() const {
  if (count == 0) return std::numeric_limits<double>::quiet_NaN();
  return is_finite() ? Magnitude(*this).mean(count) : non_finite<double>();
}

std::string Accumulator::to_decimal() const {
  if (is_finite()) return Magnitude(*this).take_decimal();
  const auto special = non_finite<double>();
  return std::isnan(special) ? "nan" : special > 0 ? "inf" : "-inf";
}

}  // namespace grayhound
