#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "app/console.hpp"
#include "app/plan/plan.hpp"

namespace grayhound::app {

/// A bar on a terminal, once the work has run for a second. Elsewhere it only counts.
class Progress {
 public:
  Progress(Console& console, const Plan& plan, bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Thread-safe.
  void add(std::uint64_t files, std::uint64_t bytes) {
    files_ += files;
    bytes_ += bytes;
  }

  [[nodiscard]] double seconds() const;

 private:
  void animate(const std::stop_token& stop);
  [[nodiscard]] std::string line() const;

  Console& console_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::uint64_t total_files_;
  std::uint64_t total_bytes_ = 0;
  std::atomic<std::uint64_t> files_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::jthread animator_;
};

/// "0.4 s", "12 s", "3:05" or "1:02:05".
std::string describe_duration(double seconds);

}  // namespace grayhound::app
