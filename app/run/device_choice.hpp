#pragma once

#include <span>

#include "app/run/batch.hpp"

namespace grayhound::app {

/// Starts the GPU if the user asks for it, or in the background if it will pay for these jobs.
void choose_device(const Context& context, const Task& task, std::span<const Assignment> jobs,
                   unsigned workers);

}  // namespace grayhound::app
