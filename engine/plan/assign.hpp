#pragma once

#include <vector>

#include "engine/plan/plan.hpp"

namespace grayhound::engine {

/// For a process that works alone.
std::vector<Assignment> all_jobs(const Plan& plan);

/// One rank's jobs, in input order. Samples go by size to the least loaded rank. An array too large
/// to balance that way is cut into a byte range for every rank.
///
/// Results that cannot be merged from parts, such as those of --per-page, keep an array on one
/// rank.
std::vector<Assignment> assign_jobs(const Request& request, const Plan& plan, unsigned rank,
                                    unsigned ranks);

}  // namespace grayhound::engine
