#include "engine/run/schedule.hpp"

namespace grayhound::engine {

std::optional<std::size_t> Schedule::take(const std::function<bool(std::size_t)>& wanted) {
  const std::scoped_lock lock(mutex_);
  if (!put_back_.empty()) {
    const std::size_t job = put_back_.back();
    if (!wanted(job)) return std::nullopt;
    put_back_.pop_back();
    return job;
  }
  if (taken_ == jobs_ || waiting_bytes_ >= most_waiting_bytes_ || !wanted(taken_))
    return std::nullopt;
  return taken_++;
}

void Schedule::put_back(std::size_t job) {
  const std::scoped_lock lock(mutex_);
  put_back_.push_back(job);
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
  waiting_bytes_ += outcome.bytes();
  waiting_.emplace(job, std::move(outcome));
  // Whoever holds the next outcome has taken it off the map, so no other thread gets in here.
  while (auto next = waiting_.extract(delivered_)) {
    waiting_bytes_ -= next.mapped().bytes();
    lock.unlock();
    deliver_(next.key(), std::move(next.mapped()));
    lock.lock();
    ++delivered_;
  }
  return delivered_ == jobs_;
}

}  // namespace grayhound::engine
