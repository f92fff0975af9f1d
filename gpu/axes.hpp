#pragma once

#include "core/axis_walk.hpp"
#include "core/figures.hpp"
#include "gpu/axis_teams.hpp"
#include "gpu/kernels.hpp"

// The launchers of the exact reductions along any axes. Total is Accumulator for a plain sum, and
// DeviceMoments for statistics. The walk's elements must be aligned.
namespace grayhound::gpu {

/// A table in device memory, which has the results from the place `first` on.
template <class Total>
struct Totals {
  Total* data;
  /// Gives the index of a result in the output by its place.
  IndexSpace indices;
  std::size_t first;
  std::size_t count;
};

/// Whether the results are so few that each should be shared among several warps.
template <class Total>
bool needs_table(const AxisWalk& walk);

/// Writes the figures of all results with one kernel, if the walk needs no table.
template <class Total>
void launch_axis_figures(const AxisWalk& walk, const Figures& out, cudaStream_t stream);

/// Adds the elements of the table's results to it.
template <class Total>
void launch_axis_totals(const AxisWalk& walk, const Totals<Total>& totals, cudaStream_t stream);

/// Writes the figures of the table's results, which are those of elements of this type.
template <class Total>
void launch_table_figures(DType type, const Totals<Total>& totals, const Figures& out,
                          cudaStream_t stream);

}  // namespace grayhound::gpu
