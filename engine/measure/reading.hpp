#pragma once

#include <functional>

#include "engine/measure/measurer.hpp"
#include "engine/run/operation.hpp"

// What hist, sum and stats share: one reading of an input's values.
namespace grayhound::engine {

/// Takes another measure of a page that is still in memory.
using Remeasure = std::function<Tally(const Measure&)>;

/// Without --per-page, the whole input is page 0.
struct PageVisitor {
  std::function<Measure(std::uint64_t page)> measure;
  /// Optional. Called on any thread and in any order. `again` is empty for all but small pages.
  std::function<void(std::uint64_t page, const Tally&, const Remeasure& again)> take;
};

/// Reads a job's input from its start. The outcome has the total of all pages.
using Reading = std::function<Outcome(const PageVisitor&)>;

/// An operation that gives each job's Reading to `process`, whichever device decodes the file.
Operation reading_operation(const Request& request,
                            const std::function<Outcome(const Job&, const Reading&)>& process);

/// An operation that takes one measure of every input.
Operation reading_operation(const Request& request, const Measure& measure);

/// The error of a pipe that `option` would read twice.
FileError cannot_read_again(std::string_view option);

}  // namespace grayhound::engine
