#include "core/axis_walk.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace grayhound {

AxisWalk::AxisWalk(const ReductionLayout& layout)
    : data(layout.data), type(layout.type), boolean(layout.boolean), pixels(layout.pixels) {
  // An empty axis among others would be divided by.
  if (pixels.size() == 0) pixels = {1, {{0, 0}}};
  struct KeptAxis {
    IndexSpace::Axis input;
    std::ptrdiff_t index_stride;
  };
  const auto bytes = static_cast<std::ptrdiff_t>(size_of(type));
  std::vector<KeptAxis> kept{{{static_cast<std::size_t>(layout.channels), bytes}, 1}};
  std::ptrdiff_t inner_results = layout.channels;
  for (int i = layout.rows.rank - 1; i >= 0; --i) {
    kept.push_back({layout.rows.axes[i], inner_results});
    inner_results *= static_cast<std::ptrdiff_t>(layout.rows.axes[i].size);
  }
  std::ranges::sort(kept, std::greater{},
                    [](const KeptAxis& axis) { return std::abs(axis.input.stride); });
  for (const KeptAxis& axis : kept) {
    results.append(axis.input);
    indices.append({axis.input.size, axis.index_stride});
  }
}

std::size_t AxisWalk::neighbours() const {
  const IndexSpace::Axis run = results.inner();
  return pixels.rank == 0 || std::abs(run.stride) < pixels.inner().stride ? run.size : 1;
}

}  // namespace grayhound
