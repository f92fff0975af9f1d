#include "engine/plan/assign.hpp"

#include <algorithm>
#include <queue>

namespace grayhound::engine {
namespace {

// What opening a file costs, in bytes read.
constexpr std::uint64_t kBytesPerOpen = 16384;

}  // namespace

std::vector<Assignment> all_jobs(const Plan& plan) {
  std::vector<Assignment> jobs(plan.jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i].job = i;
  return jobs;
}

std::vector<Assignment> assign_jobs(const Request& request, const Plan& plan, unsigned rank,
                                    unsigned ranks) {
  const std::vector<Job>& jobs = plan.jobs;
  std::uint64_t total = 0;
  for (const Job& job : jobs) total += job.status.size;
  const auto is_shared = [&](const Job& job) {
    const io::Format* const format = presumed_format(request, job);
    return request.measures() && !request.keeps_inputs_whole() && job.is_plain_file() &&
           job.source.can_be_split() && format != nullptr && format->array &&
           !request.read.fortran && job.status.size > total / ranks / 4;
  };

  struct Sample {
    std::vector<std::size_t> jobs;
    std::uint64_t load = 0;
  };
  std::vector<Assignment> mine;
  std::vector<Sample> samples;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (!jobs[i].continues_sample) samples.emplace_back();
    if (is_shared(jobs[i])) {
      mine.push_back({i, {rank, ranks}});
    } else if (!jobs[i].is_plain_file()) {
      // Pipes and standard input reach rank 0 alone.
      if (rank == 0) mine.push_back({i, {}});
    } else {
      samples.back().jobs.push_back(i);
      samples.back().load += jobs[i].status.size + kBytesPerOpen;
    }
  }

  std::ranges::stable_sort(samples, std::greater{}, &Sample::load);
  using Load = std::pair<std::uint64_t, unsigned>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (unsigned i = 0; i < ranks; ++i) loads.emplace(0, i);
  for (const Sample& sample : samples) {
    const auto [load, owner] = loads.top();
    loads.pop();
    loads.emplace(load + sample.load, owner);
    if (owner != rank) continue;
    for (const std::size_t i : sample.jobs) mine.push_back({i, {}});
  }
  std::ranges::sort(mine, {}, &Assignment::job);
  return mine;
}

}  // namespace grayhound::engine
