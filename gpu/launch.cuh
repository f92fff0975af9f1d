#pragma once

#include <type_traits>

#include "gpu/runtime.hpp"

namespace grayhound::gpu {

struct LaunchShape {
  dim3 blocks;
  unsigned threads;
  cudaStream_t stream;
  std::size_t shared_bytes = 0;
};

/// Queues a kernel, or throws DeviceError. <<<>>> reports only through the thread's last error,
/// which in a library may be one that the caller has already dealt with.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape,
            std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  check(cudaLaunchKernel(kernel, shape.blocks, shape.threads, addresses, shape.shared_bytes,
                         shape.stream),
        "launch a kernel");
}

}  // namespace grayhound::gpu
