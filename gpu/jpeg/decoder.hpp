#pragma once

#include <span>

#include "core/jpeg_engine.hpp"
#include "gpu/device_table.hpp"
#include "gpu/jpeg/nvjpeg.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// A task, and the device memory for its gray pixels.
struct Order {
  JpegTask* task;
  std::uint8_t* gray;
};

/// Runs one batch at a time through the hardware decoder and the fused kernel.
class Decoder {
 public:
  Decoder(nvjpegHandle_t library, const JpegRequest& request);

  /// Returns when the results are complete. If the hardware refuses a file, none is decoded.
  void run(std::span<const Order> orders);

 private:
  nvjpegHandle_t library_;
  JpegRequest request_;
  Stream stream_;
  NvjpegHandle<nvjpegJpegState_t> state_;
  DeviceTable<std::uint32_t> light_;
  DeviceBuffer planes_;
  DeviceBuffer pictures_;
  DeviceBuffer counts_;
  PinnedBuffer host_pictures_;
  PinnedBuffer host_counts_;
};

}  // namespace grayhound::gpu
