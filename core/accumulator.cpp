#include "core/accumulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

namespace grayhound {
namespace {

constexpr int kUnitLimb = Accumulator::kUnitBit / 32;

/// The sign and absolute value of an accumulator's finite part.
class Magnitude {
 public:
  explicit Magnitude(const Accumulator& sum)
      : digits_(std::to_array(sum.limbs)), negative_(take_sign(digits_)) {}

  /// Divides the digits from `first` up, and returns the remainder.
  std::uint64_t divide(std::uint64_t divisor, int first) {
    return divide_limbs(std::span(digits_).subspan(first), divisor);
  }

  /// `more` says that the true value lies a little above the digits.
  template <class Float>
  [[nodiscard]] Float round(bool more) const {
    using Limits = std::numeric_limits<Float>;
    const int last =
        std::max(width_of_limbs(digits_), Limits::min_exponent + Accumulator::kUnitBit) -
        Limits::digits;
    const LimbBits halves = bits_of_limbs(digits_, last - 1);
    std::uint64_t mantissa = halves.bits / 2;
    if (halves.bits % 2 == 1 && (more || halves.more || mantissa % 2 == 1)) ++mantissa;
    const Float result = std::ldexp(static_cast<Float>(mantissa), last - Accumulator::kUnitBit);
    return negative_ ? -result : result;
  }

  /// Uses up the digits.
  std::string take_decimal() {
    std::string text;
    do {
      text += static_cast<char>('0' + divide(10, kUnitLimb));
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

template <class Float>
std::optional<Float> non_finite(const Accumulator& sum) {
  using Limits = std::numeric_limits<Float>;
  const bool up = sum.positive_infinities > 0;
  const bool down = sum.negative_infinities > 0;
  if (sum.nans > 0 || (up && down)) return Limits::quiet_NaN();
  if (up || down) return up ? Limits::infinity() : -Limits::infinity();
  return std::nullopt;
}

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
  return non_finite<double>(*this).value_or(Magnitude(*this).round<double>(false));
}

float Accumulator::to_float() const {
  return non_finite<float>(*this).value_or(Magnitude(*this).round<float>(false));
}

double Accumulator::mean() const {
  if (count == 0) return std::numeric_limits<double>::quiet_NaN();
  Magnitude quotient(*this);
  const bool inexact = quotient.divide(static_cast<std::uint64_t>(count), 0) != 0;
  return non_finite<double>(*this).value_or(quotient.round<double>(inexact));
}

std::string Accumulator::to_decimal() const {
  if (const auto special = non_finite<double>(*this)) {
    if (std::isnan(*special)) return "nan";
    return *special > 0 ? "inf" : "-inf";
  }
  return Magnitude(*this).take_decimal();
}

}  // namespace grayhound
