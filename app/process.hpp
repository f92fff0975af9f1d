#pragma once

namespace grayhound::app {

/// Signals, the allocator and the environment. Call it first, before any thread starts.
void prepare_process();

}  // namespace grayhound::app
