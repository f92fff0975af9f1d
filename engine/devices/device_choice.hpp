#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/devices/cost_model.hpp"
#include "engine/run/operation.hpp"

// This folder decides which device works. choose_device() asks the cost model before a run, and
// has the Accelerator start a GPU if that pays. For a run with image files it also makes an
// ImageRouter, which the dispatcher then asks about each job. The jobs that go to a GPU travel in
// the batches of the Accelerator's BatchPool.
namespace grayhound::engine {

/// Shares a run's jobs between the CPU and the GPUs. Jobs go by their numbers. Thread-safe.
class ImageRouter {
 public:
  /// `work` is 0 for a job that no GPU can decode. Without `rates`, the GPU takes all that it can.
  ImageRouter(Accelerator& accelerator, std::vector<double> work, std::optional<DecodeRates> rates)
      : accelerator_(accelerator), work_(std::move(work)), rates_(rates) {}

  [[nodiscard]] bool is_candidate(std::size_t job) const { return work_[job] > 0; }
  /// Estimates the work that has not been taken yet.
  Estimate estimate();
  /// Starts a GPU, or a further one, if the speeds so far say that it pays.
  void start_gpu_if_it_pays();

  /// Each returns whether that device is to do the job now, and if so counts it as taken.
  bool take_for_cpu(std::size_t job, bool gpu_is_starting);
  bool take_for_gpu(std::size_t job);

  enum class Fate : std::uint8_t { decoded, handed_back, put_back };
  /// Records what became of a job that was taken for the GPU.
  void gpu_returned(std::size_t job, Fate fate);
  void cpu_did(std::size_t job, double seconds);
  /// The seconds since the router was made. A GPU that started earlier counts as started at 0.
  [[nodiscard]] double now() const;

 private:
  Accelerator& accelerator_;
  std::vector<double> work_;
  std::optional<DecodeRates> rates_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Starts the GPU if the user asks for it, or in the background if it will pay for these jobs.
/// Returns null if no GPU will decode any of them, now or later. `memory` is the run's budget.
std::unique_ptr<ImageRouter> choose_device(const Context& context, const Operation& operation,
                                           std::span<const Assignment> jobs, unsigned workers,
                                           std::uint64_t memory);

}  // namespace grayhound::engine
