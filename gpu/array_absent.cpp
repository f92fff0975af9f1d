#include "core/error.hpp"
#include "gpu/array_device.hpp"

namespace grayhound::gpu {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError(
      "grayhound was built without a CUDA Toolkit; move the array to the CPU, or build grayhound "
      "again where nvcc is installed");
}

}  // namespace

std::unique_ptr<ArrayDevice> make_array_device(int, const Execution&) { refuse(); }

void with_device(int, const std::function<void()>&) { refuse(); }

std::shared_ptr<void> allocate_on_stream(int, void*, std::size_t) { refuse(); }

bool download(int, void*, const void*, std::span<std::byte>) { refuse(); }

}  // namespace grayhound::gpu
