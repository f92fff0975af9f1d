#include "app/run/accelerator.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "app/run/decoder_trial.hpp"
#include "app/run/spare_thread.hpp"
#include "gpu/gpu.hpp"

namespace grayhound::app {

void Accelerator::start(const Setup& setup) {
  setup_ = setup;
  started_ = true;
  backends_.resize(setup.workers);
  lanes_.resize(setup.workers);
  // Fewer queues start and end 0.15 s sooner, but would slow the JPEG decoder fivefold.
  if (!setup.jpeg) static_cast<void>(::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0));
  if (setup.required) bring_up();
  starter_ = spare_thread([this] {
    try {
      if (!setup_.required) bring_up();
      if (engine_ready_ && setup_.long_run) engine_->expand();
    } catch (const std::exception& error) {
      give_up(DeviceError(error.what()));
    }
  });
  if (!starter_.joinable()) give_up(DeviceError("cannot start a thread"));
}

void Accelerator::bring_up() {
  const bool by_rank = !setup_.device && setup_.local_rank > 0;
  device_ = by_rank ? static_cast<int>(setup_.local_rank % gpu::list_devices().size())
                    : setup_.device.value_or(0);
  console_.say(Console::Level::detail,
               fmt::format("gpu:{} is ready: {}", device_, gpu::start(device_)));
  ready_ = true;
  if (!setup_.jpeg) return;
  try {
    engine_ = gpu::make_jpeg_engine(device_, *setup_.jpeg);
    require_same_pixels(*engine_, *setup_.jpeg);
    engine_ready_ = true;
  } catch (const NoJpegEngine& absence) {
    console_.say(Console::Level::detail, fmt::format("the CPU decodes JPEG: {}", absence.what()));
  }
}

Backend* Accelerator::backend(unsigned worker) {
  if (!setup_.for_kernels || !ready_ || given_up_) return nullptr;
  if (!backends_[worker]) backends_[worker] = gpu::make_backend(device_);
  return backends_[worker].get();
}

unsigned Accelerator::lane_count() const {
  // Lanes mostly wait for the hardware. Half the cores keep it full, and the rest decode.
  return setup_.required ? setup_.workers : setup_.workers - setup_.workers / 2;
}

JpegLane* Accelerator::lane(unsigned worker) {
  if (!decodes_jpeg() || worker >= lane_count()) return nullptr;
  if (!lanes_[worker]) lanes_[worker] = engine_->make_lane();
  return lanes_[worker].get();
}

void Accelerator::give_up(const DeviceError& error) {
  if (setup_.required || given_up_.exchange(true)) return;
  console_.say(Console::Level::detail,
               fmt::format("going on with the CPU alone: {}", error.what()));
}

}  // namespace grayhound::app
