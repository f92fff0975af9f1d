#include "engine/cluster/rank_results.hpp"

#include <algorithm>
#include <queue>

#include "engine/cluster/wire.hpp"

namespace grayhound::engine {
namespace {

void merge_part(Outcome& whole, Outcome&& part) {
  if (whole.status == Outcome::Status::failed) return;
  if (part.status == Outcome::Status::failed) {
    whole = std::move(part);
    return;
  }
  whole.tally += part.tally;
  whole.checked += part.checked;
  if (whole.unchecked.empty()) whole.unchecked = std::move(part.unchecked);
  if (whole.notes.empty()) whole.notes = std::move(part.notes);
}

}  // namespace

void RankResults::add(const Assignment& assignment, Outcome&& outcome) {
  if (assignment.part.count > 1) {
    parts_.push_back(outcome);
  } else {
    total_ += outcome.tally;
  }
  if (!keeps_tallies_) outcome.tally.counts.clear();
  wire::Writer writer;
  std::size_t job = assignment.job;
  writer(job, outcome);
  message_ += writer.bytes;
}

void RankResults::reduce_total() {
  // A shared job counts only if every rank got through its part.
  std::vector<std::int64_t> failures(parts_.size());
  std::ranges::transform(parts_, failures.begin(), [](const Outcome& part) {
    return part.status == Outcome::Status::failed ? 1 : 0;
  });
  cluster_.add_up(failures);
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (failures[i] == 0) total_ += parts_[i].tally;
  }
  total_.count_listed();
  // An image can have any number of bands, so the ranks must agree on the size first.
  std::vector<std::int64_t> sizes(cluster_.size);
  sizes[cluster_.rank] = static_cast<std::int64_t>(total_.counts.size());
  cluster_.add_up(sizes);
  const auto slots = static_cast<std::size_t>(std::ranges::max(sizes));
  cluster_.add_up({reinterpret_cast<std::int64_t*>(total_.reserve_counts(slots)), slots});

  // The rest is small, and does not all merge by addition.
  std::vector<std::uint64_t> counts = std::exchange(total_.counts, {});
  wire::Writer own;
  own(total_);
  Tally all;
  for (const std::string& message : cluster_.gather(own.bytes)) {
    Tally part;
    wire::Reader{message}(part);
    all += part;
  }
  wire::Writer merged;
  merged(all);
  cluster_.broadcast(merged.bytes);
  wire::Reader{merged.bytes}(total_);
  total_.counts = std::move(counts);
}

Tally RankResults::merge(std::size_t jobs, const Schedule::Deliver& deliver) {
  reduce_total();
  const std::vector<std::string> messages = cluster_.gather(message_);
  // Each message is in input order, so the outcomes are unpacked one job at a time.
  std::vector<wire::Reader> readers(messages.begin(), messages.end());
  using Next = std::pair<std::size_t, std::size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> next;
  const auto advance = [&](std::size_t rank) {
    if (readers[rank].rest.empty()) return;
    std::size_t job = 0;
    readers[rank](job);
    next.emplace(job, rank);
  };
  for (std::size_t rank = 0; rank < readers.size(); ++rank) advance(rank);
  for (std::size_t job = 0; job < jobs && cluster_.rank == 0; ++job) {
    std::optional<Outcome> whole;
    while (!next.empty() && next.top().first == job) {
      const std::size_t rank = next.top().second;
      next.pop();
      Outcome part;
      readers[rank](part);
      advance(rank);
      if (whole) {
        merge_part(*whole, std::move(part));
      } else {
        whole = std::move(part);
      }
    }
    if (!whole) throw std::runtime_error("the ranks were not given the same arguments");
    deliver(job, std::move(*whole));
  }
  return total_;
}

}  // namespace grayhound::engine
