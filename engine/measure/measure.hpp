#pragma once

#include "engine/measure/binnings.hpp"
#include "engine/measure/result.hpp"
#include "engine/run/schedule.hpp"
#include "engine/run/worker.hpp"

// The one way in for hist, sum and stats. It reads the inputs as often as the request needs.
//
// Each reading settles 16 bits of a percentile, so data of up to 16 bits is read once, 32 bits
// twice and 64 bits four times, or less often if its extremes lie close together. Small files, many
// percentiles, more than four bands or mixed types can take more readings. Along axes, percentiles
// take a second reading, and several if a result has more than 4,096 values, if types are mixed, or
// with a GPU or MPI.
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
