// Every reading of hist, sum and stats goes through read_input(). It opens the input, and hands
// each page that its Reader gives to a Sink. A ValueMap says how the stored items become values.
// There are two sinks: tally_sink.hpp reduces all axes, and axis_reduction.hpp keeps some.
#pragma once

#include "engine/measure/region.hpp"
#include "engine/measure/value_map.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::engine {

/// Takes the values of one input.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// Says which items are wanted. A page of which none is wanted is not decoded.
  virtual Region select(const Geometry& geometry, const ValueMap& map) = 0;
  /// Gives the size of the result that each worker fills.
  [[nodiscard]] virtual std::uint64_t result_bytes(const ValueMap& map) const = 0;
  /// `page_items` is the number of items in each page, where several pages follow each other.
  virtual void read(Chunks chunks, const ValueMap& map, const Region& region,
                    std::optional<std::uint64_t> page_items) = 0;

  Outcome outcome;
};

/// Reads a job's input from its start, and gives the sink's outcome.
Outcome read_input(const Request& request, const Job& job, Worker& worker, Sink& sink);

/// Calls `visit` with what the headers say of an array, or of each page of an image, for as long as
/// it returns true. Throws FileError.
void read_headers(const Request& request, const Job& job,
                  const std::function<bool(const Geometry&, const ValueMap&)>& visit);

/// Gives the error of a pipe that `cause` would read twice.
FileError cannot_read_again(std::string_view cause);

/// Gives the error of a histogram whose values need a range that `obstacle` keeps us from finding.
FileError cannot_find_range(std::string_view obstacle);

}  // namespace grayhound::engine
