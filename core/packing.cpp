#include "core/packing.hpp"

#include <bit>
#include <cmath>

namespace grayhound {
namespace {

/// Gives the least and the greatest finite number of a type.
std::pair<Number, Number> finite_limits_of(DType type) {
  return visit_dtype(type, []<class T>(T) -> std::pair<Number, Number> {
    return {std::numeric_limits<Widened<T>>::lowest(), std::numeric_limits<Widened<T>>::max()};
  });
}

/// Gives the exponent of the lowest bit that is set in a finite number other than 0.
int lowest_bit_of(double number) {
  const auto [mantissa, exponent] = decompose(number);
  return exponent + std::countr_zero(static_cast<std::uint64_t>(mantissa));
}

}  // namespace

std::optional<ExactScale> Packing::exact_scale(DType type) const {
  if (is_float(type) || !table.empty() || !std::isnormal(scale) || !std::isfinite(offset))
    return std::nullopt;
  const int exponent = std::min(lowest_bit_of(scale), lowest_bit_of(offset != 0 ? offset : scale));
  const double largest =
      std::ldexp(std::abs(scale), 8 * static_cast<int>(size_of(type))) + std::abs(offset);
  if (std::ldexp(largest, -exponent) >= 0x1p53) return std::nullopt;
  return ExactScale{static_cast<std::int64_t>(std::ldexp(scale, -exponent)),
                    static_cast<std::int64_t>(std::ldexp(offset, -exponent)), exponent};
}

MissingNumbers MissingNumbers::of(DType type, const Packing& packing) {
  MissingNumbers missing{type};
  const auto [least, greatest] = finite_limits_of(type);
  const auto rounded = [type](Number limit) -> Number {
    return round_to_precision(type, static_cast<double>(limit));
  };
  const Number low = is_float(type) ? rounded(packing.valid_min) : std::ceil(packing.valid_min);
  const Number high = is_float(type) ? rounded(packing.valid_max) : std::floor(packing.valid_max);
  if (low > least && low <= greatest) missing.low = low;
  if (high < greatest && high >= least) missing.high = high;
  for (const Number fill : packing.fills) missing.add(fill);
  return missing;
}

void MissingNumbers::add(Number fill) {
  if (std::isnan(fill)) {
    has_nan = is_float(type);
    return;
  }
  if (is_float(type)) fill = round_to_precision(type, static_cast<double>(fill));
  const auto [least, greatest] = finite_limits_of(type);
  const bool is_within = fill >= least && fill <= greatest;
  const bool is_held =
      is_float(type) ? is_within || std::isinf(fill) : is_within && fill == std::floor(fill);
  if (is_held && !contains(fill)) fills.push_back(fill);
}

bool MissingNumbers::has_limits() const { return std::isfinite(low) || std::isfinite(high); }

bool MissingNumbers::contains(Number number) const {
  if (std::isnan(number)) return has_nan;
  return number < low || number > high || std::ranges::count(fills, number) > 0;
}

SumSpec MissingNumbers::take_fill() {
  if (fills.empty()) return {.type = type};
  const Number fill = fills.back();
  fills.pop_back();
  if (is_float(type))
    return {.type = type, .skips = true, .skipped_float = static_cast<double>(fill)};
  const auto bits = static_cast<std::uint64_t>(static_cast<__int128_t>(fill));
  return {.type = type, .skips = true, .skipped_integer = bits};
}

}  // namespace grayhound
