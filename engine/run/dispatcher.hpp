#pragma once

#include "engine/run/operation.hpp"
#include "engine/run/schedule.hpp"

namespace grayhound::engine {

/// Runs an operation on every job of the plan, with all threads, GPUs and ranks. `deliver` gets the
/// outcomes in order, in the process that reports. Every process gets the total of their tallies.
Tally run_jobs(const Context& context, const Operation& operation,
               const Schedule::Deliver& deliver);

}  // namespace grayhound::engine
