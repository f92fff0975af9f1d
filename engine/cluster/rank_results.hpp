#pragma once

#include <functional>
#include <vector>

#include "engine/cluster/cluster.hpp"
#include "engine/plan/plan.hpp"
#include "engine/run/schedule.hpp"

namespace grayhound::engine {

/// Keeps a rank's outcomes until all ranks are done.
class RankResults {
 public:
  RankResults(Cluster& cluster, bool keeps_tallies)
      : cluster_(cluster), keeps_tallies_(keeps_tallies) {}

  void add(const Assignment& assignment, Outcome&& outcome);

  /// Rank 0 gets each job's outcome, in order. All get the total of the jobs that failed nowhere.
  Tally merge(std::size_t jobs, const Schedule::Deliver& deliver);

 private:
  void reduce_total();

  Cluster& cluster_;
  bool keeps_tallies_;
  Tally total_;
  std::vector<Outcome> parts_;  ///< Of the jobs that all ranks share.
  std::string message_;
};

}  // namespace grayhound::engine
