#include "core/table.hpp"

#include <cstdlib>

namespace grayhound {
namespace {

constexpr Number kNoNumber = std::numeric_limits<Number>::quiet_NaN();

}  // namespace

Number integer_total(const Accumulator& sum) {
  if (const double rounded = sum.to_double(); std::abs(rounded) < 0x1p53) return rounded;
  const Number total = std::strtold(sum.to_decimal().c_str(), nullptr);
  return std::abs(total) < 0x1p64L ? total : total * std::numeric_limits<Number>::infinity();
}

Summary Summary::of(const Moments& moments, bool integers) {
  const Accumulator finite = moments.finite_sum();
  Summary summary{finite.count,
                  moments.sum.nans,
                  moments.sum.infinities(),
                  kNoNumber,
                  kNoNumber,
                  integers ? integer_total(finite) : finite.to_double(),
                  std::numeric_limits<double>::quiet_NaN(),
                  moments.deviation()};
  if (finite.count == 0) return summary;
  summary.min = moments.least;
  summary.max = moments.greatest;
  summary.mean = finite.mean();
  return summary;
}

}  // namespace grayhound
