#pragma once

#include <span>

#include "engine/run/operation.hpp"
#include "engine/run/schedule.hpp"

namespace grayhound::engine {

/// Runs one process's jobs on all its threads and its GPU. `deliver` gets the outcomes in order,
/// by their index in `jobs`.
void dispatch_jobs(const Context& context, const Operation& operation,
                   std::span<const Assignment> jobs, Progress& progress,
                   const Schedule::Deliver& deliver);

}  // namespace grayhound::engine
