#pragma once

#include "engine/measure/binnings.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::engine {

/// Converts, copies or skips each job, as the request and the existing outputs say. The bins
/// are those of --hist.
Operation gray_operation(const Request& request, const Plan& plan, Binnings& binnings);

/// Makes the pixels of some jobs again, and counts them in other bins. It writes nothing.
Operation recounting_operation(const Request& request, const Plan& plan, Binnings& binnings,
                               const std::vector<bool>& is_counted);

/// Skips every job, for an archive that exists already or cannot be whole.
Operation skipping_operation();

}  // namespace grayhound::engine
