#include "core/sum_spec.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/number.hpp"

namespace grayhound {
namespace {

template <class Integer>
void skip_integer(SumSpec& spec, std::string_view number, double real) {
  using Limits = std::numeric_limits<Integer>;
  // Digits first: a double cannot tell neighbouring 64-bit integers apart.
  std::optional<Integer> value = parse_number<Integer>(number);
  if (!value && real == std::floor(real) && real >= static_cast<double>(Limits::min()) &&
      real < std::ldexp(1.0, Limits::digits) && number.find_first_of(".eE") != number.npos) {
    value = static_cast<Integer>(real);
  }
  spec.skips = value.has_value();
  spec.skipped_integer = static_cast<std::uint64_t>(+value.value_or(0));
}

}  // namespace

SumSpec sum_skipping(DType type, const std::string& number) {
  const auto parsed = parse_number<double>(number);
  if (!parsed) throw UsageError("'" + number + "' is not a number");
  double real = *parsed;
  SumSpec spec{.type = type};
  if (!is_float(type)) {
    visit_dtype(type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) skip_integer<T>(spec, number, real);
    });
    return spec;
  }
  real = round_to_precision(type, real);
  const bool overflows = type != DType::f64 && std::isfinite(real) &&
                         std::abs(real) > std::numeric_limits<float>::max();
  spec.skips = !overflows;
  if (spec.skips) spec.skipped_float = real;
  return spec;
}

}  // namespace grayhound
