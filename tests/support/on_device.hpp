#pragma once

#include <bit>
#include <cstdint>

#include "gpu/runtime.hpp"

namespace grayhound::test {

/// A copy of host memory on the GPU, as misaligned as its source, and with no slack after it.
class OnDevice {
 public:
  OnDevice(const void* source, std::size_t bytes) : bytes_(bytes) {
    const std::size_t offset = std::bit_cast<std::uintptr_t>(source) % 16;
    start_ = memory_.reserve(offset + bytes) + offset;
    if (bytes > 0) gpu::check(cudaMemcpy(start_, source, bytes, cudaMemcpyDefault), "upload");
  }

  template <class T = void>
  [[nodiscard]] T* get() const {
    return static_cast<T*>(start_);
  }

  void download(void* to) const {
    gpu::check(cudaDeviceSynchronize(), "run a kernel");
    if (bytes_ > 0) gpu::check(cudaMemcpy(to, start_, bytes_, cudaMemcpyDefault), "download");
  }

 private:
  gpu::DeviceBuffer memory_;
  void* start_;
  std::size_t bytes_;
};

}  // namespace grayhound::test
