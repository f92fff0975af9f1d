#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "core/jpeg_engine.hpp"

// All that the program sees of the GPU. A build without CUDA has the same functions (absent.cpp).
// Those that need a GPU throw DeviceError, with the reason, if there is none.
namespace grayhound::gpu {

struct DeviceInfo {
  std::string name;
  int major;
  int minor;
  std::uint64_t memory_bytes;
};

bool is_built();

/// A glance that does not start CUDA: false means that there is certainly no GPU to use.
bool may_be_present();

/// Starts the driver. Never empty.
std::vector<DeviceInfo> list_devices();

/// Starts CUDA on a device, which takes tenths of a second, and returns its name.
std::string start(int device);

/// For the calling thread alone.
std::unique_ptr<Backend> make_backend(int device);

/// Loads nvJPEG. Throws NoJpegEngine if that, or a hardware decoder, is missing.
std::unique_ptr<JpegEngine> make_jpeg_engine(int device, const JpegRequest& request);

}  // namespace grayhound::gpu
