#pragma once

#include "app/plan/plan.hpp"

// The steps of make_plan().
namespace grayhound::app {

/// Expands folders and lists into jobs, in order.
Plan find_inputs(const Options& options);

/// For gray.
void name_outputs(const Options& options, Plan& plan);

/// Throws UsageError if two outputs are one file, or an output is an input.
void check_outputs(const Options& options, const Plan& plan);

}  // namespace grayhound::app
