#pragma once

#include <memory>

#include "core/array_device.hpp"

namespace grayhound::engine {

/// `threads` is as in Execution. They end with each call, so a process may fork between calls.
std::unique_ptr<ArrayDevice> make_host_device(unsigned threads);

}  // namespace grayhound::engine
