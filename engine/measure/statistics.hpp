#pragma once

#include "engine/measure/reading.hpp"

namespace grayhound::engine {

inline constexpr std::string_view kDataChanged =
    "the data changed between the readings that its percentiles need";

/// What the first reading takes: the moments, and a start on any percentiles.
Measure first_measure(const Request& request);

/// Called on any thread and in any order, with a selection that is done.
using TakeStatistics = std::function<void(std::uint64_t page, const Tally&, const Selection&)>;

/// Reads one input until every page has its percentiles.
Outcome measure_statistics(const Request& request, const Job& job, const Reading& read,
                           const TakeStatistics& take);

}  // namespace grayhound::engine
