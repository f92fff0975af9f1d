#include "engine/measure/binnings.hpp"

namespace grayhound::engine {

const Binning& Binnings::of(DType type) {
  const std::scoped_lock lock(mutex_);
  std::optional<Binning>& binning = by_type_.at(static_cast<std::size_t>(type));
  if (binning) return *binning;
  std::optional<Range> range = options_.range;
  if (range) range = range->rounded_to(type);
  return binning.emplace(type, options_.bins, found_ ? found_ : range);
}

const Binning* Binnings::common_to(const Origin& origin) {
  const Binning* common = nullptr;
  for (std::size_t i = 0; i < kDTypes; ++i) {
    if (!origin.has(static_cast<DType>(i))) continue;
    const Binning& own = of(static_cast<DType>(i));
    if (common != nullptr && common->range() != own.range())
      return options_.range ? &of(DType::f64) : nullptr;
    common = &own;
  }
  return common != nullptr ? common : &of(options_.range || found_ ? DType::f64 : DType::u8);
}

}  // namespace grayhound::engine
