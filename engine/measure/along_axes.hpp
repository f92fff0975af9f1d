#pragma once

#include "engine/measure/measure.hpp"
#include "engine/run/operation.hpp"

// Runs an AxisReduction over each input, or one over all of them.
namespace grayhound::engine {

/// Gives an operation whose outcomes have the sheets of their jobs.
Operation itemising_along_axes(const Context& context, const Measurement& measurement);

/// Does what measure() does, for a total that keeps axes.
Total total_along_axes(const Context& context, const Measurement& measurement,
                       const Schedule::Deliver& deliver);

}  // namespace grayhound::engine
