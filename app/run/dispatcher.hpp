#pragma once

#include <span>

#include "app/run/batch.hpp"
#include "app/run/schedule.hpp"

namespace grayhound::app {

/// Runs one process's jobs on all its threads and its GPU. `deliver` gets the outcomes in order,
/// by their place in `jobs`.
void dispatch_jobs(const Context& context, const Task& task, std::span<const Assignment> jobs,
                   Progress& progress, const Schedule::Deliver& deliver);

}  // namespace grayhound::app
