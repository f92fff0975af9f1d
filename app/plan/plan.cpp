#include "app/plan/plan.hpp"

#include <algorithm>
#include <numeric>

#include "app/plan/steps.hpp"

namespace grayhound::app {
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

Plan make_plan(const Options& options) {
  Plan plan = find_inputs(options);
  if (options.command == Command::gray) name_outputs(options, plan);
  // Before sharding, or two shards could write one file.
  check_outputs(options, plan);
  if (options.shard.count > 1) keep_shard(options.shard, plan.jobs);
  return plan;
}

const io::Format* presumed_format(const Options& options, const Job& job) {
  if (job.source.member && job.source.member->array) return &io::kArrayMember;
  const io::Format* const named = io::format_of_extension(job.source.extension());
  return options.read.says_raw() && named != &io::kNpy ? &io::kRaw : named;
}

}  // namespace grayhound::app
