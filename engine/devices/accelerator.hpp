#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/backend.hpp"
#include "engine/devices/batch_pool.hpp"
#include "engine/devices/inflater_pool.hpp"

namespace grayhound::engine {

/// The GPUs as the workers see them: absent, starting, ready, or given up.
class Accelerator {
 public:
  struct Setup {
    /// The user asked for the GPU: start_next() waits for it, and a failure ends the run.
    bool required = false;
    std::optional<int> device;
    /// Picks one device where the user has not, since other processes want the rest.
    std::optional<unsigned> local_rank;
    bool for_kernels = false;
    std::optional<BatchRequest> batch;
    BatchLimits batches{};
    /// The run has use and host memory for so many.
    unsigned inflaters = 0;
    unsigned cores = 1, jobs_at_once = 1;
  };

  /// Takes a sentence on which device works, and why. Any thread may call it.
  using Log = std::function<void(const std::string&)>;

  Accelerator(unsigned workers, Log log) : log_(std::move(log)), backends_(workers) {}

  void explain(const std::string& text) const { log_(text); }

  /// Call before any other thread runs.
  void configure(const Setup& setup) { setup_ = setup; }
  /// Starts one more GPU, unless one is starting or none is left. Returns whether it did. The first
  /// serves all work, and the others decode images.
  bool start_next();
  /// Waits while the first GPU starts, and gives its number if it can be used.
  [[nodiscard]] std::optional<int> wait_for_first() const;

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] bool started() const { return started_ > 0; }
  [[nodiscard]] bool starting() const { return starting_; }
  BatchPool& batches() { return batches_; }
  InflaterPool& inflaters() { return inflaters_; }

  /// Gives null if that worker is to use the CPU. Only that worker's thread may call it.
  Backend* backend(unsigned worker);
  /// Gives the same even if the kernels are otherwise left to the CPU. The GPU must have started.
  Backend& gpu_backend(unsigned worker);

  /// Unless the GPU is required, the kernels run on the CPU from now on.
  void give_up(const DeviceError& error);

 private:
  void bring_up(int nth);

  Log log_;
  Setup setup_;
  int first_device_ = 0;
  std::atomic<int> devices_ = 1;  ///< The first start finds how many GPUs may be used.
  std::atomic<int> started_ = 0;
  std::atomic<bool> starting_ = false;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> given_up_ = false;
  std::vector<std::unique_ptr<Backend>> backends_;
  BatchPool batches_;
  InflaterPool inflaters_{*this};
  std::mutex starter_mutex_;
  std::jthread starter_;
};

}  // namespace grayhound::engine
