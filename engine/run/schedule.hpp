#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/run/outcome.hpp"

namespace grayhound::engine {

/// Hands out jobs by their numbers, and delivers their outcomes in order. Thread-safe.
class Schedule {
 public:
  using Deliver = std::function<void(std::size_t job, Outcome&&)>;

  /// No new job starts while the outcomes that wait for an earlier one hold `most_waiting_bytes`.
  /// `deliver` is called by one thread at a time.
  Schedule(std::size_t jobs, std::size_t most_waiting_bytes, Deliver deliver)
      : jobs_(jobs), most_waiting_bytes_(most_waiting_bytes), deliver_(std::move(deliver)) {}

  /// The next job, if there is one and it is `wanted`.
  std::optional<std::size_t> take(const std::function<bool(std::size_t job)>& wanted);
  /// Makes a job that was taken the next again.
  void put_back(std::size_t job);
  /// For a job that was taken for the GPU, and that only the CPU can do.
  void hand_back(std::size_t job);
  std::optional<std::size_t> take_handed_back();
  /// Returns whether every outcome has now been delivered.
  bool finish(std::size_t job, Outcome outcome);

 private:
  std::size_t jobs_;
  std::size_t most_waiting_bytes_;
  Deliver deliver_;
  std::mutex mutex_;
  std::size_t taken_ = 0;
  std::size_t delivered_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::vector<std::size_t> put_back_;
  std::deque<std::size_t> handed_back_;
  std::map<std::size_t, Outcome> waiting_;
};

}  // namespace grayhound::engine
