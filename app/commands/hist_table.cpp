#include "app/commands/hist_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "io/image/picture.hpp"

namespace grayhound::app {

io::Histogram HistTable::histogram_of(const Tally& tally) const {
  return io::make_histogram(tally.counts, options_.bins,
                            io::columns_of(tally.origin, options_.channels),
                            binnings_.common_to(tally.origin));
}

/// The header comes before most files are counted, so this looks ahead. A pipe allows no such look,
/// and is taken to have alpha.
io::Columns HistTable::foresee_columns(const Origin& first) const {
  if (!options_.channels || !options_.itemises()) return io::columns_of(first, options_.channels);
  // Pages are described on many threads and ranks, none of which can know the first.
  Origin all = options_.per_page ? Origin{} : first;
  for (const Job& job : context_.plan.jobs) {
    if (job.status.kind == io::FileStatus::Kind::other) {
      if (options_.per_page || &job != context_.plan.jobs.data()) all.colours = 4;
      continue;
    }
    try {
      io::Input input = job.source.open(options_.read);
      const auto reader = io::open_image(io::identify(input, options_.read), input, options_.read);
      do {
        all += ValueMap(options_, reader->info()).origin();
      } while (options_.takes_all_pages() && reader->next_page());
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): its own job reports that.
    }
  }
  return io::columns_of(all, true);
}

io::Columns HistTable::columns(const Origin& first) {
  std::call_once(settled_, [&] { columns_ = foresee_columns(first); });
  return columns_;
}

std::string HistTable::header(const Origin& first) {
  if (options_.json) return {};
  return RowKey::csv_header(context_) + io::csv_header(columns(first), options_.edges);
}

std::string HistTable::rows(const RowKey& key, const Tally& tally) {
  if (options_.json) {
    io::JsonObject object = key.json();
    io::add_histogram(object, histogram_of(tally));
    return object.line();
  }
  return io::csv_rows(io::make_histogram(tally.counts, options_.bins, columns(tally.origin),
                                         binnings_.common_to(tally.origin)),
                      options_.edges, key.csv());
}

void note_uncounted(const Invocation& context, const io::Histogram& histogram) {
  std::array<std::uint64_t, kOutsideSlots> outside{};
  std::uint64_t inside = 0;
  for (const io::Series& series : histogram.series) {
    for (std::size_t i = 0; i < outside.size(); ++i) outside[i] += series.outside[i];
    inside = std::accumulate(series.bins.begin(), series.bins.end(), inside);
  }
  if (outside == decltype(outside){}) return;
  const Options& options = context.options;
  const bool missed = options.command == Command::hist && !options.takes_own_values() &&
                      outside[kBelow] + outside[kAbove] > inside;
  context.console.say(Console::Level::note,
                      fmt::format("in no bin: {} below the range, {} above it, {} NaN{}",
                                  outside[kBelow], outside[kAbove], outside[kNan],
                                  missed ? "; --range auto fits the bins to the values" : ""));
}

}  // namespace grayhound::app
