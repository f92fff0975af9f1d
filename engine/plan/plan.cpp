#include "engine/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/convert/page_files.hpp"
#include "engine/plan/steps.hpp"

namespace grayhound::engine {
namespace {

/// Deals the sorted samples out in turn, so that neighbours of like size spread over the shards.
/// Every shard keeps a failed listing, because any of them may lack inputs on account of it.
void keep_shard(Shard shard, Plan& plan) {
  std::vector<Job>& jobs = plan.jobs;
  std::vector<bool> mine(jobs.size());
  std::vector<std::size_t> samples;
  for (std::size_t i = 0; i < jobs.size(); i = end_of_sample(plan, i)) {
    if (jobs[i].is_failed_listing()) {
      mine[i] = true;
    } else {
      samples.push_back(i);
    }
  }
  std::ranges::stable_sort(
      samples, {}, [&](std::size_t i) -> const std::string& { return jobs[i].source.name; });
  for (std::size_t place = 0; place < samples.size(); ++place) {
    if (place % shard.count != shard.index) continue;
    const std::size_t end = end_of_sample(plan, samples[place]);
    for (std::size_t i = samples[place]; i < end; ++i) mine[i] = true;
  }
  std::vector<Job> kept;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (mine[i]) kept.push_back(std::move(jobs[i]));
  }
  jobs = std::move(kept);
}

/// Files spell one unit in many ways, so a difference is no proof of a fault.
void note_unlike_units(Plan& plan) {
  const Job* first = nullptr;
  for (const Job& job : plan.jobs) {
    const auto& member = job.source.member;
    if (!member || !member->array || member->array->units.empty()) continue;
    if (first == nullptr) first = &job;
    const std::string& units = first->source.member->array->units;
    if (member->array->units == units) continue;
    plan.notes.push_back(
        {job.source.name,
         fmt::format("its units are \"{}\", but it is totalled with {}, whose units are \"{}\"; "
                     "--per-file keeps them apart",
                     member->array->units, first->source.name, units)});
  }
}

}  // namespace

Plan make_plan(const Request& request, ThreadPool& pool) {
  Plan plan = find_inputs(request, pool);
  if (request.command == Command::gray) {
    name_outputs(request, plan);
    count_page_files(request, plan, pool);
  }
  if (request.measures() && !request.itemises() && !request.read.stored) note_unlike_units(plan);
  // Before sharding, or two shards could write one file.
  check_outputs(request, plan);
  // A stack has no labels, so each of its pictures stands alone.
  if (!plan.into_stack) mark_samples(plan);
  if (request.shard.count > 1) keep_shard(request.shard, plan);
  gather_scattered(plan);
  return plan;
}

Job job_of(io::Source source) {
  Job job{.source = std::move(source), .status = {io::FileStatus::Kind::file}, .is_named = true};
  if (job.source.member) job.status.size = job.source.member->size;
  if (job.source.contents) job.status.size = job.source.contents->size();
  return job;
}

const io::Format* presumed_format(const Request& request, const Job& job) {
  return job.source.presumed_format(request.read);
}

}  // namespace grayhound::engine
