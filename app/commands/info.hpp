#pragma once

#include "app/options.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::app {

/// Gives each job an outcome whose record is its line. The options must outlive the result.
Operation info_operation(const Options& options);

}  // namespace grayhound::app
