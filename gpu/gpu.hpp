#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "core/inflater.hpp"
#include "core/picture_device.hpp"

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

/// Each starts the driver, and finds at least one.
int count_devices();
std::vector<DeviceInfo> list_devices();

/// Checks that a device exists and is new enough, and returns its name.
std::string require_device(int device);

/// Starts CUDA on a device, which takes tenths of a second, and returns its name.
std::string start(int device);

/// Leaves the calling thread's device as it is.
std::size_t free_bytes(int device);

/// For the calling thread alone.
std::unique_ptr<Backend> make_backend(int device);

/// As many as the limits and the device's free memory allow, and at least one. Each takes its
/// memory when it is first used.
std::vector<std::unique_ptr<ImageBatch>> make_image_batches(int device, const BatchRequest& request,
                                                            BatchLimits limits);

/// It takes its memory when it is first used.
std::unique_ptr<Inflater> make_inflater(int device);

/// Leaves the calling thread's device as it is.
std::unique_ptr<PictureDevice> make_picture_device(int device);

}  // namespace grayhound::gpu
