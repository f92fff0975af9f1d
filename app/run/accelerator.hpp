#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "app/console.hpp"
#include "core/backend.hpp"
#include "core/jpeg_engine.hpp"

namespace grayhound::app {

/// The GPU as the workers see it: absent, starting, ready, or given up.
class Accelerator {
 public:
  struct Setup {
    /// The user asked for the GPU: start() waits for it, and a failure ends the run.
    bool required = false;
    std::optional<int> device;
    unsigned local_rank = 0;  ///< Picks a device where the user has not.
    bool for_kernels = false;
    std::optional<JpegRequest> jpeg;
    bool long_run = false;
    unsigned workers = 1;
  };

  explicit Accelerator(Console& console) : console_(console) {}

  void start(const Setup& setup);

  [[nodiscard]] bool started() const { return started_; }
  [[nodiscard]] bool required() const { return setup_.required; }
  [[nodiscard]] bool decodes_jpeg() const { return engine_ready_ && !given_up_; }
  [[nodiscard]] unsigned lane_count() const;

  /// Each is null where that worker is to use the CPU, and is for that worker's thread alone.
  Backend* backend(unsigned worker);
  JpegLane* lane(unsigned worker);

  /// Unless the GPU is required, all further work goes to the CPU.
  void give_up(const DeviceError& error);

 private:
  void bring_up();

  Console& console_;
  Setup setup_;
  int device_ = 0;
  bool started_ = false;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> engine_ready_ = false;
  std::atomic<bool> given_up_ = false;
  std::unique_ptr<JpegEngine> engine_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<std::unique_ptr<JpegLane>> lanes_;
  std::jthread starter_;
};

}  // namespace grayhound::app
