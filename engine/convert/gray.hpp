#pragma once

#include "engine/convert/converter.hpp"

namespace grayhound::engine {

/// Skips every job, for an archive that exists already or cannot be whole.
Operation skipping_operation();

/// Converts, copies or skips each job, as the request and the existing outputs say.
Operation gray_operation(const Request& request, const Plan& plan, Converter& converter);

}  // namespace grayhound::engine
