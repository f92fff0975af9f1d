#pragma once

#include <cstdint>

// What this process may use: the machine's, cut down by affinity, control groups and limits.
namespace grayhound::engine {

/// `processes` share the machine.
unsigned usable_cores(unsigned processes);

std::uint64_t usable_memory();

/// As many of `wanted` threads as the limit on open files leaves room for.
unsigned threads_within_limits(unsigned wanted);

}  // namespace grayhound::engine
