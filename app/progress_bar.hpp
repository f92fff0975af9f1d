#pragma once

#include <chrono>
#include <thread>

#include "app/console.hpp"
#include "app/options.hpp"
#include "engine/runtime.hpp"

namespace grayhound::app {

/// A bar on a terminal, once the work has run for a second.
class ProgressBar {
 public:
  ProgressBar(Console& console, const Plan& plan, const Progress& done, bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  [[nodiscard]] double seconds() const;

 private:
  void animate(const std::stop_token& stop);
  [[nodiscard]] std::string line() const;

  Console& console_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::uint64_t total_files_;
  std::uint64_t total_bytes_ = 0;
  const Progress& done_;
  std::jthread animator_;
};

/// "0.4 s", "12 s", "3:05" or "1:02:05".
std::string describe_duration(double seconds);

}  // namespace grayhound::app
