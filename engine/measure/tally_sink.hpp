#pragma once

#include "engine/measure/measurer.hpp"
#include "engine/measure/reading.hpp"

// Reduces all axes of an input, or of each of its pages, to a Tally. The kernels for one contiguous
// run do that at the speed of memory, and the GPU counts a picture's levels as it decodes it.
namespace grayhound::engine {

/// Takes another measure of a page that is still in memory.
using Remeasure = std::function<Tally(const Measure&)>;

/// Without --per-page, the whole input is page 0.
struct PageVisitor {
  std::function<Measure(std::uint64_t page)> measure;
  /// This is optional. It is called on any thread, and only roughly in order. `again` is empty for
  /// all but small pages.
  std::function<void(std::uint64_t page, const Tally&, const Remeasure& again)> take;
};

/// A reading by pages throws this, before it has read any, if they do not follow each other.
struct ScatteredPages : std::exception {};

/// Reads a job's input from its start. The outcome has the total of all pages.
using Reading = std::function<Outcome(const PageVisitor&)>;

/// Gives an operation that hands each job's Reading to `process`, whichever device decodes the
/// file.
Operation reading_operation(const Request& request,
                            const std::function<Outcome(const Job&, const Reading&)>& process);

}  // namespace grayhound::engine
