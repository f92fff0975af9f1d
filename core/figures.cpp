#include "core/figures.hpp"

#include "core/axis_walk.hpp"

namespace grayhound {

void write_figures(DType type, Moments moments, const Figures& out, std::size_t result) {
  visit_addend(type, [&]<class Value>(Value) {
    const Survey<Value> survey = survey_of<Value>(moments);
    const std::span<std::int64_t> sum(moments.sum.limbs), squares(moments.squares.limbs);
    const auto write =
        out.has_statistics() ? write_limb_figures<true, Value> : write_limb_figures<false, Value>;
    write(sum, squares, -Accumulator::kUnitBit, survey, moments.sum.count, out, result);
  });
}

}  // namespace grayhound
