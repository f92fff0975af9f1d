#pragma once

#include <vector>

#include "app/plan/plan.hpp"

namespace grayhound::app {

/// One rank's jobs, in input order. Files go by size to the least loaded rank. An array too large
/// to balance that way is cut into a byte range for every rank.
std::vector<Assignment> assign_jobs(const Options& options, const Plan& plan, unsigned rank,
                                    unsigned ranks);

}  // namespace grayhound::app
