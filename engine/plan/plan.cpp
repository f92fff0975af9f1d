#include "engine/plan/plan.hpp"

#include <algorithm>
#include <numeric>

#include "engine/plan/steps.hpp"

namespace grayhound::engine {
namespace {

/// Deals the sorted inputs out in turn, so that neighbours of like size spread over the shards.
void keep_shard(Shard shard, std::vector<Job>& jobs) {
  std::vector<std::size_t> sorted(jobs.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(
      sorted, {}, [&](std::size_t i) -> const std::string& { return jobs[i].source.name; });
  std::vector<bool> mine(jobs.size());
  for (std::size_t place = 0; place < sorted.size(); ++place)
    mine[sorted[place]] = place % shard.count == shard.index;
  std::vector<Job> kept;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (mine[i]) kept.push_back(std::move(jobs[i]));
  }
  jobs = std::move(kept);
}

}  // namespace

Plan make_plan(const Request& request) {
  Plan plan = find_inputs(request);
  if (request.command == Command::gray) name_outputs(request, plan);
  // Before sharding, or two shards could write one file.
  check_outputs(request, plan);
  if (request.shard.count > 1) keep_shard(request.shard, plan.jobs);
  return plan;
}

const io::Format* presumed_format(const Request& request, const Job& job) {
  return job.source.presumed_format(request.read);
}

}  // namespace grayhound::engine
