#pragma once

#include "engine/convert/converter.hpp"

namespace grayhound::engine {

/// Converts, copies or skips each job, as the request and the existing outputs say.
Operation gray_operation(const Request& request, const Plan& plan, Converter& converter);

}  // namespace grayhound::engine
