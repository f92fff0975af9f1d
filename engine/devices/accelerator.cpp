#include "engine/devices/accelerator.hpp"

#include <fmt/core.h>

#include "engine/run/spare_thread.hpp"
#include "gpu/gpu.hpp"

namespace grayhound::engine {

bool Accelerator::start_next() {
  const std::unique_lock lock(starter_mutex_, std::try_to_lock);
  if (!lock || starting_ || started_ == devices_) return false;
  starting_ = true;
  const int nth = started_++;
  if (setup_.required) {
    bring_up(nth);
    starting_ = false;
    return true;
  }
  const auto fail = [this, nth](const char* reason) {
    if (nth + 1 == devices_ && !batches_.has_batches()) return give_up(DeviceError(reason));
    explain(fmt::format("gpu:{} is not used: {}", nth, reason));
  };
  starter_ = spare_thread([this, nth, fail] {
    try {
      bring_up(nth);
    } catch (const std::exception& error) {
      fail(error.what());
    }
    starting_ = false;
  });
  if (!starter_.joinable()) {
    fail("cannot start a thread");
    starting_ = false;
  }
  return true;
}

void Accelerator::bring_up(int nth) {
  int device = setup_.device.value_or(nth);
  if (setup_.local_rank && !setup_.device) {
    device = static_cast<int>(*setup_.local_rank % gpu::count_devices());
  } else if (!setup_.required && setup_.batch) {
    devices_ = gpu::count_devices();
  }
  const std::string name = gpu::start(device);
  if (setup_.batch)
    batches_.add(device, gpu::make_image_batches(device, *setup_.batch, setup_.batches));
  explain(fmt::format("gpu:{} is ready: {}", device, name));
  if (ready_) return;
  first_device_ = device;
  ready_ = true;
}

std::optional<int> Accelerator::wait_for_first() const {
  while (starting_ && !ready_) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return ready_ && !given_up_ ? std::optional(first_device_) : std::nullopt;
}

Backend* Accelerator::backend(unsigned worker) {
  return setup_.for_kernels && ready_ && !given_up_ ? &gpu_backend(worker) : nullptr;
}

Backend& Accelerator::gpu_backend(unsigned worker) {
  if (!backends_[worker]) backends_[worker] = gpu::make_backend(first_device_);
  return *backends_[worker];
}

void Accelerator::give_up(const DeviceError& error) {
  if (setup_.required || given_up_.exchange(true)) return;
  explain(fmt::format("going on with the CPU alone: {}", error.what()));
}

}  // namespace grayhound::engine
