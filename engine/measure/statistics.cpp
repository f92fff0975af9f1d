#include "engine/measure/statistics.hpp"

#include <map>
#include <mutex>

namespace grayhound::engine {

Measure first_measure(const Request& request) {
  return {.sums = Reduction::Sums::moments, .leading_digits = !request.percentiles.empty()};
}

Outcome measure_statistics(const Request& request, const Job& job, const Reading& read,
                           const TakeStatistics& take) {
  struct Page {
    Tally tally;
    Selection selection;
  };
  std::mutex mutex;
  std::map<std::uint64_t, Page> unfinished;
  const auto narrow = [](Selection& selection, const Tally& counted) {
    if (!selection.narrow(counted.counts)) throw FileError(std::string(kDataChanged));
  };

  const auto take_first = [&](std::uint64_t page, const Tally& tally, const Remeasure& again) {
    Selection selection(request.percentiles, tally);
    while (again && !selection.done()) narrow(selection, again({.selection = &selection}));
    if (selection.done()) return take(page, tally, selection);
    const std::scoped_lock lock(mutex);
    unfinished.emplace(
        page, Page{{.moments = tally.moments, .origin = tally.origin}, std::move(selection)});
  };
  Outcome outcome = read({[&](std::uint64_t) { return first_measure(request); }, take_first});

  while (!unfinished.empty()) {
    if (!job.is_plain_file()) throw cannot_read_again("--percentiles");
    std::size_t missing = unfinished.size();
    read({[&](std::uint64_t page) {
            const auto found = unfinished.find(page);
            return Measure{.selection =
                               found != unfinished.end() ? &found->second.selection : nullptr};
          },
          [&](std::uint64_t page, const Tally& counted, const Remeasure& again) {
            if (again) throw FileError(std::string(kDataChanged));
            const auto found = unfinished.find(page);
            if (found == unfinished.end()) return;
            auto& [tally, selection] = found->second;
            narrow(selection, counted);
            --missing;
            if (!selection.done()) return;
            take(page, tally, selection);
            unfinished.erase(found);
          }});
    if (missing > 0) throw FileError(std::string(kDataChanged));
  }
  outcome.tally.counts = {};
  return outcome;
}

}  // namespace grayhound::engine
