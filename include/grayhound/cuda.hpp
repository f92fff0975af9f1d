// The kernels on device memory, with the same bits as <grayhound/host.hpp>.
//
// Each function queues one kernel on `stream`, for the current device. None allocates or
// synchronises, so all can be captured in a CUDA graph. Each overwrites its result.
//
// They throw std::invalid_argument for a pointer that is null, misaligned or not accessible to the
// device, and std::runtime_error if CUDA refuses the launch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "grayhound/types.hpp"

namespace grayhound::cuda {

/// A few bytes of scratch on the current device. Make it once, outside any capture. Calls that may
/// run at the same time need one each, and it must outlive their kernels and graphs.
class Workspace {
 public:
  /// Allocates and synchronises. Throws std::runtime_error if there is no usable GPU.
  Workspace();

 private:
  friend struct WorkspaceAccess;
  struct Release {
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Release> memory_;
};

/// `colour` and `gray` must not overlap. Fastest when both are aligned to 16 bytes.
void gray(const std::uint8_t* colour, std::uint8_t* gray, std::size_t pixels, cudaStream_t stream,
          Pixel pixel = Pixel::rgb, Luma luma = Luma::bt601);
void gray(const std::uint16_t* colour, std::uint16_t* gray, std::size_t pixels, cudaStream_t stream,
          Pixel pixel = Pixel::rgb, Luma luma = Luma::bt601);
void gray(const float* colour, float* gray, std::size_t pixels, cudaStream_t stream,
          Pixel pixel = Pixel::rgb, Luma luma = Luma::bt601);

/// `result` is in device memory: copy it to the host to read or merge it.
void histogram(const std::uint8_t* bytes, std::size_t size, Histogram* result, Workspace& workspace,
               cudaStream_t stream);

void sum(const float* values, std::size_t size, ExactSum* result, Workspace& workspace,
         cudaStream_t stream);
void sum(const double* values, std::size_t size, ExactSum* result, Workspace& workspace,
         cudaStream_t stream);

}  // namespace grayhound::cuda
