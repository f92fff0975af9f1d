#include "engine/measure/result.hpp"

namespace grayhound::engine {

std::vector<std::uint64_t> Key::places() const {
  std::vector<std::uint64_t> places(axes.size());
  std::uint64_t rest = number;
  for (std::size_t i = axes.size(); i-- > 0; rest /= axes[i].range.count)
    places[i] = rest % axes[i].range.count;
  return places;
}

Moments TallyResult::moments(std::size_t channel) const {
  if (channel < tally_.moments.size()) return tally_.moments[channel];
  return tally_.moments.empty() ? Moments{tally_.sum} : Moments{};
}

std::vector<Number> TallyResult::percentiles(std::size_t channel) const {
  return selection_ != nullptr ? selection_->percentiles(channel) : std::vector<Number>{};
}

}  // namespace grayhound::engine
