#include "gpu/axis_teams.hpp"

#include <algorithm>
#include <bit>

namespace grayhound::gpu {
namespace {

constexpr std::size_t kWarp = 32;
// A warp that reads fewer neighbouring columns than this wastes part of each sector of memory.
constexpr std::size_t kLeastWarpColumns = 8;
// A thread loads this many elements at once.
constexpr std::size_t kLeastBatch = 16;
// With this many members for each row, L1 keeps up with the memory.
constexpr std::size_t kRowTeam = 4;
// A table of this size costs no more than the launches that it needs.
constexpr std::size_t kFreeTableBytes = std::size_t{4} << 20U;

}  // namespace

Teams teams_for(const AxisWalk& walk, std::size_t results, const TeamCosts& costs) {
  const std::size_t pixels = walk.pixels.size();
  const std::size_t neighbours = std::min(walk.neighbours(), results);
  // Each member should have enough to do, unless there are too few to keep the GPU busy.
  const std::size_t worthwhile = std::max<std::size_t>(pixels / costs.least_elements, 1);
  const std::size_t most = std::max<std::size_t>(pixels / kLeastBatch, 1);
  // Threads that all run at once also end together. Where that would leave much of the GPU idle,
  // several waves of them do better.
  const std::size_t one_wave = costs.resident_threads / results;
  const std::size_t waves = one_wave >= 16 ? 1 : 4;
  const std::size_t size = std::max(std::min(waves * costs.resident_threads / results, worthwhile),
                                    std::clamp<std::size_t>(one_wave / 4, 1, most));
  const std::size_t most_in_warp = neighbours == 1 ? kWarp : kWarp / kLeastWarpColumns;
  const bool table_is_cheap = results * costs.total_bytes <= kFreeTableBytes ||
                              pixels * size_of(walk.type) >= 16 * costs.total_bytes;
  if (size >= 2 * most_in_warp && table_is_cheap) {
    // A few neighbours leave room in the warp for several members of each team.
    const std::size_t in_warp = kWarp % neighbours == 0 && size >= kWarp ? kWarp / neighbours : 1;
    return {neighbours, size / in_warp * in_warp, static_cast<unsigned>(in_warp)};
  }
  std::size_t in_warp = std::min(size, most_in_warp);
  // The members of a row's team read neighbouring elements. Alone, each would touch another line.
  if (neighbours == 1) in_warp = std::min(std::max(worthwhile, std::min(most, kRowTeam)), kWarp);
  in_warp = std::bit_floor(in_warp);
  return {neighbours == 1 ? 1 : kWarp / in_warp, in_warp, static_cast<unsigned>(in_warp)};
}

MemberSteps steps_for(const IndexSpace& pixels, std::size_t team_size) {
  const IndexSpace::Axis inner = pixels.inner();
  MemberSteps steps{.pixels = team_size,
                    .end = pixels.size(),
                    .positions = 0,
                    .wrap_position = 1,
                    .bytes = pixels.offset_of(team_size)};
  if (pixels.rank == 2) {
    steps.positions = team_size % inner.size;
    steps.wrap_position = inner.size - steps.positions;
    steps.wrapping_bytes = steps.bytes + pixels.axes[0].stride -
                           static_cast<std::ptrdiff_t>(inner.size) * inner.stride;
  }
  return steps;
}

}  // namespace grayhound::gpu
