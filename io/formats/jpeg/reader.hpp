#pragma once

#include <atomic>
#include <memory>

#include "io/image/image.hpp"
#include "io/read_options.hpp"

namespace grayhound::io::jpeg {

std::unique_ptr<ImageReader> open_reader(Input& input, const ReadOptions& options);

/// libjpeg is done with a smaller picture before our own decoder has built its tables. Tests may
/// store another number.
inline constinit std::atomic<std::uint64_t> least_own_pixels = std::uint64_t{128} * 128;

}  // namespace grayhound::io::jpeg
