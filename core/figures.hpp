// The last step of a reduction along axes: it turns a result's exact sums into the numbers that the
// caller's arrays get. The CPU and the GPU share it.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/estimate.hpp"
#include "core/moments.hpp"
#include "core/record.hpp"
#include "core/rounding.hpp"
#include "core/running_sums.hpp"

namespace grayhound {

/// Arrays that have an element for each result. A plain sum has only `sum`.
struct Figures {
  /// The bits of a double for floats. For integers, the total, or the least integer if it does not
  /// fit. A plain sum counts NaN and infinities as IEEE 754 does, and statistics leave them out.
  std::int64_t* sum = nullptr;
  std::int64_t* count = nullptr;
  std::int64_t* nan = nullptr;
  std::int64_t* inf = nullptr;
  /// The bits of a double for floats, and of NaN without finite elements. Otherwise integers.
  std::int64_t* min = nullptr;
  std::int64_t* max = nullptr;
  double* mean = nullptr;
  double* std = nullptr;
  /// Statistics may also get a row of kRecordWords for each result, which starts with its record.
  std::int64_t* records = nullptr;

  [[nodiscard]] bool has_statistics() const { return count != nullptr; }
};

template <class Value>
inline constexpr std::size_t kRecordWords = most_record_words(Spill<Value, true>::kLimbs);

template <class Value>
GRAYHOUND_SHARED std::int64_t sum_figure(LeadingBits sum) {
  if constexpr (std::is_integral_v<Value>) {
    if (sum.bits == 0) return 0;
    if (bit_width(sum.bits) + sum.exponent > 63) return std::numeric_limits<std::int64_t>::min();
    const auto magnitude = static_cast<std::int64_t>(sum.bits >> -sum.exponent);
    return sum.negative ? -magnitude : magnitude;
  } else {
    return bits_as<std::int64_t>(round_to<double>(sum));
  }
}

template <class Value>
GRAYHOUND_SHARED std::int64_t not_finite_figure(const Survey<Value>& survey) {
  return bits_as<std::int64_t>(sum_of_not_finite<double>(survey.nans, survey.positive_infinities,
                                                         survey.negative_infinities));
}

template <class Value>
GRAYHOUND_SHARED std::int64_t extreme_figure(KeyOf<Value> key) {
  const auto value = element_of_key<Value>(key);
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<std::int64_t>(value);
  } else {
    // Adding zero turns -0 into 0, as Moments::include() does.
    return bits_as<std::int64_t>(static_cast<double>(value) + 0.0);
  }
}

/// Writes the statistics that need no sum, and returns the number of finite elements.
template <class Value>
GRAYHOUND_SHARED std::int64_t write_survey(const Survey<Value>& survey, std::int64_t elements,
                                           const Figures& out, std::size_t result) {
  const auto nan = bits_as<std::int64_t>(std::numeric_limits<double>::quiet_NaN());
  const std::int64_t count = elements - survey.not_finite();
  out.count[result] = count;
  out.nan[result] = survey.nans;
  out.inf[result] = survey.not_finite() - survey.nans;
  out.min[result] = count > 0 ? extreme_figure<Value>(survey.least) : nan;
  out.max[result] = count > 0 ? extreme_figure<Value>(survey.greatest) : nan;
  return count;
}

template <class Value>
GRAYHOUND_SHARED std::int64_t* write_extreme_number(std::int64_t figure, std::int64_t* to) {
  if constexpr (std::is_integral_v<Value>) {
    return write_number(static_cast<Value>(figure), 0, to);
  } else {
    const Decomposed value = decompose(bits_as<double>(figure));
    return write_number(value.mantissa, value.exponent, to);
  }
}

/// Writes the record of a result whose survey has been written. Apart from zeros at their ends, the
/// limbs are no more than those of a Spill.
template <class Value>
GRAYHOUND_SHARED_COLD void write_record(std::span<const std::int64_t> sum, bool negated,
                                        std::span<const std::int64_t> squares, int unit,
                                        const Figures& out, std::size_t result) {
  const std::int64_t count = out.count[result];
  std::int64_t* to = out.records + result * kRecordWords<Value>;
  *to++ = std::is_integral_v<Value> ? 1 : 0;
  *to++ = count;
  *to++ = out.nan[result];
  *to++ = out.inf[result];
  to = write_extreme_number<Value>(count > 0 ? out.min[result] : 0, to);
  to = write_extreme_number<Value>(count > 0 ? out.max[result] : 0, to);
  to = write_number(sum, unit, negated, to);
  write_number(squares, 2 * unit, false, to);
}

template <class Value>
GRAYHOUND_SHARED_COLD void write_window_record(Window<Value, true> window, const Figures& out,
                                               std::size_t result) {
  const auto limbs = window.limbs();
  write_record<Value>(limbs.sum, false, limbs.squares, window.unit, out, result);
}

/// Writes the figures of `elements` elements whose sums have the unit 2^unit. The limbs are used
/// up.
template <bool Squares, class Value>
GRAYHOUND_SHARED_COLD void write_limb_figures(std::span<std::int64_t> sum,
                                              std::span<std::int64_t> squares, int unit,
                                              Survey<Value> survey, std::int64_t elements,
                                              const Figures& out, std::size_t result) {
  const bool negative = take_sign(sum);
  out.sum[result] = !Squares && survey.not_finite() > 0
                        ? not_finite_figure(survey)
                        : sum_figure<Value>(leading_bits(sum, unit, negative));
  if constexpr (Squares) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    const std::int64_t count = write_survey(survey, elements, out, result);
    if (out.records != nullptr) {
      carry_limbs(squares);
      write_record<Value>(sum, negative, squares, unit, out, result);
    }
    out.mean[result] = count > 0 ? round_quotient(sum, unit, negative, count) : kNan;
    out.std[result] = count > 0 ? round_deviation(sum, squares, unit, count) : kNan;
  }
}

/// Writes the statistics of elements that all lie in the window. Returns false if an estimate left
/// the deviation in doubt.
template <class Value>
GRAYHOUND_SHARED bool write_window_statistics(const Window<Value, true>& window,
                                              const Survey<Value>& survey, std::int64_t elements,
                                              const Figures& out, std::size_t result) {
  const std::int64_t count = write_survey(survey, elements, out, result);
  const LeadingBits sum = window.sum(), spread = window.spread(count);
  const double none = count > 0 ? 0 : std::numeric_limits<double>::quiet_NaN();
  const double deviation =
      spread.bits == 0 ? none : Estimate::of_magnitude(spread).root().divided_by(count).rounded();
  out.sum[result] = sum_figure<Value>(sum);
  out.mean[result] = sum.bits == 0 ? none : round_mean(sum, count);
  out.std[result] = deviation;
  return spread.bits == 0 || deviation != 0;
}

/// Writes the figures of all that has been added to a window and its spill, which is used up.
template <class Value, bool Squares>
GRAYHOUND_SHARED void write_figures(const Window<Value, Squares>& window,
                                    Spill<Value, Squares>& spill, const Survey<Value>& survey,
                                    std::int64_t elements, const Figures& out, std::size_t result) {
  if constexpr (Squares) {
    if (!spill.used && write_window_statistics(window, survey, elements, out, result)) {
      if (out.records != nullptr) write_window_record(window, out, result);
      return;
    }
  } else if (!spill.used || survey.not_finite() > 0) {
    out.sum[result] =
        survey.not_finite() > 0 ? not_finite_figure(survey) : sum_figure<Value>(window.sum());
    return;
  }
  spill.add(window);
  write_limb_figures<Squares>(spill.limbs.sum, spill.limbs.squares, spill.kUnit, survey, elements,
                              out, result);
}

template <class Value>
Survey<Value> survey_of(const Moments& moments) {
  Survey<Value> survey{moments.sum.nans, moments.sum.positive_infinities,
                       moments.sum.negative_infinities};
  if (moments.least <= moments.greatest) {
    survey.least = key_of(static_cast<Value>(moments.least));
    survey.greatest = key_of(static_cast<Value>(moments.greatest));
  }
  return survey;
}

/// Writes the figures on the host, for the moments of elements of this type.
void write_figures(DType type, Moments moments, const Figures& out, std::size_t result);

}  // namespace grayhound
