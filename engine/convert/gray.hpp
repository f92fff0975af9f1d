#pragma once

#include "engine/run/operation.hpp"

namespace grayhound::engine {

/// Converts, copies or skips each job, as the request and the existing outputs say.
Operation gray_operation(const Request& request, const Plan& plan);

/// Skips every job, for an archive that exists already or cannot be whole.
Operation skipping_operation();

}  // namespace grayhound::engine
