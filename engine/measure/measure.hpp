#pragma once

#include "engine/measure/binnings.hpp"
#include "engine/measure/result.hpp"
#include "engine/run/schedule.hpp"
#include "engine/run/worker.hpp"

// The one way in for hist, sum and stats. It reads the inputs as often as the request needs.
namespace grayhound::engine {

struct Measurement {
  /// The bins, for hist. measure() fits them to the data where the range is, or must be, auto.
  Binnings* binnings = nullptr;
  Describe describe;
};

struct Total {
  /// Its counts are those of all results together.
  Tally tally;
  /// Only the process that reports gets it, and only if the request does not itemise.
  Sheet sheet;
  /// If this is not empty, there is no total, although some inputs were read.
  std::string error;
};

/// `deliver` gets each job's outcome once, in order, in the process that reports. If the request
/// itemises, an outcome has the job's sheet.
Total measure(const Context& context, const Measurement& measurement,
              const Schedule::Deliver& deliver);

/// Gives the kinds of values that the inputs' headers announce. It passes over pipes and bad files.
Origin announced_origin(const Request& request, const Plan& plan);

}  // namespace grayhound::engine
