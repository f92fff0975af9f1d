// The readings that come before gray writes a file, where its target depends on its values. They
// use the kernels of hist and stats, and so hold no more than a chunk and a table of counts.
#pragma once

#include "engine/convert/rereading.hpp"
#include "engine/convert/target.hpp"
#include "engine/run/worker.hpp"

namespace grayhound::engine {

/// Completes `found`. `memory` is the job's lease, which is resized for each page. Throws
/// FileError.
void survey(const Conversion& conversion, Rereading& input, Worker& worker,
            MemoryBudget::Lease& memory, Findings& found);

}  // namespace grayhound::engine
