#include "core/sum_spec.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.hpp"

namespace grayhound {
namespace {

template <class Number>
bool parse_whole(std::string_view text, Number& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size();
}

double round_to_precision(double value, int digits, int min_exponent) {
  if (!std::isfinite(value)) return value;
  int exponent = 0;
  std::frexp(value, &exponent);
  const int last = std::max(exponent, min_exponent) - digits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
}

template <class Integer>
void skip_integer(SumSpec& spec, std::string_view number, double real) {
  using Limits = std::numeric_limits<Integer>;
  Integer value = 0;
  // Digits first: a double cannot tell neighbouring 64-bit integers apart.
  spec.skips = parse_whole(number, value);
  if (!spec.skips && real == std::floor(real) && real >= static_cast<double>(Limits::min()) &&
      real < std::ldexp(1.0, Limits::digits) && number.find_first_of(".eE") != number.npos) {
    value = static_cast<Integer>(real);
    spec.skips = true;
  }
  spec.skipped_integer = static_cast<std::uint64_t>(+value);
}

}  // namespace

SumSpec sum_skipping(DType type, const std::string& number) {
  double real = 0;
  if (!parse_whole(number, real)) throw UsageError("'" + number + "' is not a number");
  SumSpec spec{.type = type};
  if (!is_float(type)) {
    visit_dtype(type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) skip_integer<T>(spec, number, real);
    });
    return spec;
  }
  if (type == DType::f16) real = round_to_precision(real, 11, -13);
  if (type == DType::bf16) real = round_to_precision(real, 8, -125);
  if (type == DType::f32) real = round_to_precision(real, 24, -125);
  const bool overflows = type != DType::f64 && std::isfinite(real) &&
                         std::abs(real) > std::numeric_limits<float>::max();
  spec.skips = !overflows;
  if (spec.skips) spec.skipped_float = real;
  return spec;
}

}  // namespace grayhound
