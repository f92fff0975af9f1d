#pragma once

#include <memory>

#include "gpu/jpeg/decoder_pool.hpp"

namespace grayhound::gpu {

/// Checks a thread's files, has the pool decode the intact ones, and holds their gray pixels.
std::unique_ptr<JpegLane> make_lane(DecoderPool& pool);

}  // namespace grayhound::gpu
