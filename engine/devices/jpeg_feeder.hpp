#pragma once

#include <chrono>
#include <mutex>
#include <span>

#include "engine/devices/device_choice.hpp"
#include "engine/run/schedule.hpp"

namespace grayhound::engine {

/// The workers' share of decoding JPEG on the GPUs: it reads files into batches, and finishes the
/// jobs of those that come back. The CPU gets all other files, the damaged ones among them.
class JpegFeeder {
 public:
  /// Both take a job by its index.
  struct Callbacks {
    std::function<void(Worker&, std::size_t)> process_on_cpu;
    std::function<void(std::size_t, Outcome)> finish;
  };

  JpegFeeder(const Context& context, const JpegOperation& operation,
             std::span<const Assignment> jobs, JpegJobs jpegs, Schedule& schedule,
             Callbacks callbacks);

  /// Does the most useful piece of work, of any kind. Returns false if there is none for now.
  bool step(Worker& worker);

 private:
  enum class Added : std::uint8_t { yes, next_batch, never };

  bool fill(Worker& worker, LoadedBatch& loaded);
  Added add(LoadedBatch& loaded, std::size_t index);
  void collect(Worker& worker, LoadedBatch& loaded);
  void retire(LoadedBatch& loaded, std::size_t finished, const DeviceError& error);
  bool decode_on_cpu(Worker& worker, bool gpu_is_starting);
  void start_gpu_if_it_pays();

  [[nodiscard]] const Job& job_at(std::size_t index) const;
  [[nodiscard]] double work_of(std::size_t index) const;
  /// Calls `use(rates, now)` if there are rates.
  void with_rates(const auto& use);

  const Context& context_;
  const JpegOperation& operation_;
  std::span<const Assignment> jobs_;
  JpegJobs jpegs_;
  Schedule& schedule_;
  Callbacks callbacks_;
  BatchPool& pool_;
  std::mutex rates_mutex_;
  /// A GPU that was started beforehand counts as started at this time, which is 0 to the rates.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace grayhound::engine
