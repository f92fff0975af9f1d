#include "app/progress_bar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>

#include "engine/run/spare_thread.hpp"
#include "io/text.hpp"

namespace grayhound::app {

ProgressBar::ProgressBar(Console& console, const Plan& plan, const Progress& done, bool wanted)
    : console_(console), total_files_(plan.jobs.size()), done_(done) {
  if (!wanted || !console.shows(Console::Level::note) || !terminal_at(STDERR_FILENO).present)
    return;
  for (const Job& job : plan.jobs) total_bytes_ += job.status.size;
  animator_ = spare_thread([this](const std::stop_token& stop) { animate(stop); });
}

ProgressBar::~ProgressBar() {
  animator_ = {};
  console_.set_status({});
}

double ProgressBar::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void ProgressBar::animate(const std::stop_token& stop) try {
  using std::chrono::milliseconds;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  for (milliseconds pause(1000);
       !sleeper.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
       pause = milliseconds(125)) {
    console_.set_status(line());
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the work goes on without a bar.
}

std::string ProgressBar::line() const {
  const Terminal terminal = terminal_at(STDERR_FILENO);
  const double elapsed = seconds();
  const auto bytes = static_cast<double>(done_.bytes);
  std::string text =
      fmt::format("{}/{} files  ", io::with_commas(done_.files), io::with_commas(total_files_));
  const double files_a_second = static_cast<double>(done_.files) / elapsed;
  text += files_a_second >= 2 ? fmt::format("{:.0f} files/s", files_a_second)
                              : fmt::format("{:.0f} MB/s", bytes / elapsed / 1e6);
  // A pipe has no end to measure against.
  if (total_bytes_ == 0) return text.substr(0, terminal.columns - 1);
  const double done = std::min(bytes / static_cast<double>(total_bytes_), 1.0);
  text = fmt::format("{:3.0f}%  {}", done * 100, text);
  if (done > 0) text += fmt::format("  {} left", describe_duration(elapsed * (1 - done) / done));

  // The room kept for the text is fixed, so that the bar does not jitter.
  const int width = std::min(terminal.columns - 60, 30);
  if (width < 5) return text.substr(0, terminal.columns - 1);
  std::string bar;
  for (int cell = 0; cell < width; ++cell) bar += cell < static_cast<int>(done * width) ? "█" : "░";
  return (terminal.colour ? "\33[36m" + bar + "\33[0m " : bar + ' ') +
         text.substr(0, terminal.columns - width - 2);
}

std::string describe_duration(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  const auto whole = std::llround(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace grayhound::app
