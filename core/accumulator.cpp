#include "core/accumulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

namespace grayhound {
namespace {

constexpr int kUnitLimb = Accumulator::kUnitBit / 32;

/// The sign and absolute value of an accumulator's finite part.
class Magnitude {
 public:
  explicit Magnitude(Accumulator sum) {
    sum.carry();
    negative_ = sum.limbs[Accumulator::kLimbs - 1] < 0;
    if (negative_) {
      for (std::int64_t& limb : sum.limbs) limb = -limb;
      sum.carry();
    }
    std::ranges::transform(sum.limbs, digits_.begin(),
                           [](std::int64_t limb) { return static_cast<std::uint32_t>(limb); });
  }

  /// Divides the digits from `first` up, and returns the remainder.
  std::uint64_t divide(std::uint64_t divisor, int first) {
    __uint128_t remainder = 0;
    for (int i = Accumulator::kLimbs - 1; i >= first; --i) {
      remainder = remainder << 32U | digits_[i];
      digits_[i] = static_cast<std::uint32_t>(remainder / divisor);
      remainder %= divisor;
    }
    return static_cast<std::uint64_t>(remainder);
  }

  /// `more` says that the true value lies a little above the digits.
  template <class Float>
  [[nodiscard]] Float round(bool more) const {
    using Limits = std::numeric_limits<Float>;
    int top = Accumulator::kLimbs * 32 - 1;
    while (top >= 0 && !bit(top)) --top;
    const int last =
        std::max(top + 1, Limits::min_exponent + Accumulator::kUnitBit) - Limits::digits;
    std::uint64_t mantissa = 0;
    for (int i = top; i >= last; --i) mantissa = mantissa * 2 + (bit(i) ? 1 : 0);
    for (int i = 0; i < last - 1 && !more; ++i) more = bit(i);
    if (bit(last - 1) && (more || mantissa % 2 == 1)) ++mantissa;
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
      std::uint64_t carried = 0;
      for (int i = 0; i < kUnitLimb; ++i) {
        carried += std::uint64_t{digits_[i]} * 10;
        digits_[i] = static_cast<std::uint32_t>(carried);
        carried >>= 32U;
      }
      text += static_cast<char>('0' + carried);
    }
    return text;
  }

 private:
  [[nodiscard]] bool bit(int index) const {
    return (digits_[index / 32] >> (index % 32) & 1U) != 0;
  }

  [[nodiscard]] bool any(int first, int end) const {
    return std::any_of(digits_.begin() + first, digits_.begin() + end,
                       [](std::uint32_t digit) { return digit != 0; });
  }

  std::array<std::uint32_t, Accumulator::kLimbs> digits_{};
  bool negative_ = false;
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
  const LimbPieces pieces = split_into_limbs(value, exponent);
  limbs[pieces.first] += pieces.low;
  limbs[pieces.first + 1] += pieces.middle;
  limbs[pieces.first + 2] += pieces.high;
}

void Accumulator::carry() {
  for (int i = 0; i + 1 < kLimbs; ++i) {
    limbs[i + 1] += limbs[i] >> 32;
    limbs[i] &= 0xffffffff;
  }
}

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
