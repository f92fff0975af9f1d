#pragma once

#include <type_traits>

#include "gpu/runtime.hpp"

namespace grayhound::gpu {

/// Queues a kernel, or throws DeviceError. <<<>>> reports only through the thread's last error,
/// which in a library may be one that the caller has already dealt with.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 blocks, unsigned threads, cudaStream_t stream,
            std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  check(cudaLaunchKernel(kernel, blocks, threads, addresses, 0, stream), "launch a kernel");
}

}  // namespace grayhound::gpu
