#pragma once

#include <cstddef>

#include "core/axis_walk.hpp"

// Shares a reduction along axes among a GPU's threads. It needs no CUDA, so the tests can run it
// anywhere.
namespace grayhound::gpu {

/// Each result has a team of `size` threads, and member m takes the elements m, m + size and so on.
/// Consecutive threads take `neighbours` consecutive results, so that a warp's reads coalesce, and
/// the threads after those are the next members of the same teams.
struct Teams {
  std::size_t neighbours = 1;
  std::size_t size = 1;
  /// This many members lie in one warp, and add their sums up there. If that is not the whole team,
  /// they then add them to a table.
  unsigned in_warp = 1;

  [[nodiscard]] bool need_table() const { return size > in_warp; }
  [[nodiscard]] std::size_t threads(std::size_t results) const {
    return divide_up(results, neighbours) * neighbours * size;
  }
};

/// What the kernel and the GPU bring to the choice of teams.
struct TeamCosts {
  /// The threads that the GPU runs at once.
  std::size_t resident_threads;
  /// With fewer elements than this, a thread spends more on its start and its end than on them.
  std::size_t least_elements;
  /// The size of one result in a table.
  std::size_t total_bytes;
};

/// A table is cleared, filled and read in batches of up to this size.
inline constexpr std::size_t kMostTableBytes = std::size_t{32} << 20U;

/// Chooses the teams for this many of the walk's results.
Teams teams_for(const AxisWalk& walk, std::size_t results, const TeamCosts& costs);

/// How a member gets from one of its elements to the next, where one or two axes are reduced.
struct MemberSteps {
  /// The team's size, and the number of its elements.
  std::size_t pixels, end;
  /// A step goes this far along the inner axis. From `wrap_position` on, it passes that axis's end.
  std::size_t positions, wrap_position;
  std::ptrdiff_t bytes, wrapping_bytes;
};

MemberSteps steps_for(const IndexSpace& pixels, std::size_t team_size);

}  // namespace grayhound::gpu
