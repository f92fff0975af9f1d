#include <unistd.h>

#include "core/error.hpp"
#include "gpu/gpu.hpp"
#include "gpu/runtime.hpp"

namespace grayhound::gpu {
namespace {

DeviceInfo describe(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "query the GPU");
  return {properties.name, properties.major, properties.minor, properties.totalGlobalMem};
}

}  // namespace

bool is_built() { return true; }

// The driver makes its device file on first use, so an installed driver counts without one. The
// files are tried first because that is quicker. /dev/dxg is how Windows lends a GPU to Linux.
bool may_be_present() {
  return ::access("/dev/nvidiactl", F_OK) == 0 || ::access("/dev/dxg", F_OK) == 0 ||
         driver_library() != nullptr;
}

int count_devices() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "query the driver");
  if (driver == 0) throw DeviceError("no usable GPU: the NVIDIA driver is not installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess)
    throw DeviceError(std::string("no usable GPU: ") + cudaGetErrorString(status));
  return count;
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices(count_devices());
  for (std::size_t i = 0; i < devices.size(); ++i) devices[i] = describe(static_cast<int>(i));
  return devices;
}

std::string require_device(int device) {
  if (const int count = count_devices(); device >= count) {
    throw DeviceError("there is no gpu:" + std::to_string(device) +
                      "; the last is gpu:" + std::to_string(count - 1));
  }
  const DeviceInfo info = describe(device);
  if (info.major * 10 + info.minor < 75) {
    throw DeviceError("no usable GPU: " + info.name + " is older than compute capability 7.5");
  }
  return info.name;
}

std::string start(int device) {
  std::string name = require_device(device);
  use_device(device);
  return name;
}

std::size_t free_bytes(int device) {
  const DeviceScope scope(device);
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "query the GPU's memory");
  return free;
}

}  // namespace grayhound::gpu
