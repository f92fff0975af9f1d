#pragma once

#include <cuda_runtime_api.h>

#include "core/jpeg_engine.hpp"
#include "core/orientation.hpp"

namespace grayhound::gpu {

/// One decoded picture, and where its results go. All pointers are device pointers.
struct FusedPicture {
  JpegLayout layout;
  Plane y, cb, cr;
  Placement placement;
  std::uint8_t* gray;     ///< Unused unless the request keeps pixels.
  std::uint32_t* counts;  ///< 256 for each counted channel, which are added to.
};

/// Upsamples, converts to RGB, makes the gray, turns it upright and counts it, all in registers.
void launch_fused(const FusedPicture* pictures, unsigned count, std::size_t most_pixels,
                  const JpegRequest& request, const std::uint32_t* table, cudaStream_t stream);

}  // namespace grayhound::gpu
