// The readings that come before gray writes a file, where its target depends on its values. They
// use the kernels of hist and stats, and so hold no more than a chunk and a table of counts.
//
// The extremes take one reading, and so does finding whether any value is missing. Percentiles take
// one for up to 16 bits and more for wider types. Otsu's thresholds take one after any range, and
// values that are no 8-bit or 16-bit levels are first spread over 65,536 levels.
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
