#pragma once

#include <memory>

#include "core/array_device.hpp"
#include "grayhound/array.hpp"

namespace grayhound::engine {

/// `execution` must outlive the result.
std::unique_ptr<ArrayDevice> make_host_device(const Execution& execution);

}  // namespace grayhound::engine
