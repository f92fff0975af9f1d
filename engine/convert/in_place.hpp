#pragma once

#include "engine/plan/plan.hpp"
#include "engine/run/memory_budget.hpp"

// The checks before and after a conversion that replaces its original.
namespace grayhound::engine {

/// Whether every page of the file is gray, and no option asks for any other change.
bool needs_no_change(const Request& request, const Job& job, const io::Format& format,
                     MemoryBudget& budget);

/// Decodes all that was written. Throws FileError unless that gives `pixels`, over all its pages.
void require_whole(io::Output& output, const io::Format& format, std::uint64_t pixels);

}  // namespace grayhound::engine
