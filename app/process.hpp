#pragma once

#include "engine/runtime.hpp"

namespace grayhound::app {

/// Sets the variables that CUDA reads as it starts. Call it before any thread starts.
void prepare_cuda(const engine::Request& request, const engine::Plan& plan);

/// Makes the allocator keep less freed memory for each thread, where the budget is small.
void prepare_allocator(const engine::RuntimeOptions& options);

/// Signals, the allocator and the environment. Call it first, before any thread starts.
void prepare_process();

}  // namespace grayhound::app
