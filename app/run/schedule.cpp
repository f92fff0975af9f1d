#include "app/run/schedule.hpp"

namespace grayhound::app {

std::vector<std::size_t> Schedule::take(
    const std::function<bool(std::size_t, std::size_t)>& wanted) {
  std::vector<std::size_t> jobs;
  const std::scoped_lock lock(mutex_);
  while (taken_ < jobs_ && taken_ < delivered_ + window_ && wanted(taken_, jobs_ - taken_))
    jobs.push_back(taken_++);
  return jobs;
}

void Schedule::hand_back(std::size_t job) {
  const std::scoped_lock lock(mutex_);
  handed_back_.push_back(job);
}

std::optional<std::size_t> Schedule::take_handed_back() {
  const std::scoped_lock lock(mutex_);
  if (handed_back_.empty()) return std::nullopt;
  const std::size_t job = handed_back_.front();
  handed_back_.pop_front();
  return job;
}

bool Schedule::finish(std::size_t job, Outcome outcome) {
  std::unique_lock lock(mutex_);
  waiting_.emplace(job, std::move(outcome));
  // Whoever holds the next outcome has taken it off the map, so no other thread gets in here.
  while (auto next = waiting_.extract(delivered_)) {
    lock.unlock();
    deliver_(next.key(), std::move(next.mapped()));
    lock.lock();
    ++delivered_;
  }
  return delivered_ == jobs_;
}

}  // namespace grayhound::app
