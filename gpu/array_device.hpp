#pragma once

#include <memory>

#include "core/array_device.hpp"
#include "grayhound/array.hpp"

// Without CUDA's headers, so that it also serves a build that has no GPU support. There, each
// function throws DeviceError.
namespace grayhound::gpu {

/// `device` is the calling thread's for as long as the result lives. `execution` must outlive it.
std::unique_ptr<ArrayDevice> make_array_device(int device, const Execution& execution);

/// Waits for the stream, and then copies `to.size()` bytes. Returns false, and does neither, if a
/// graph is capturing the stream.
bool download(int device, void* stream, const void* from, std::span<std::byte> to);

}  // namespace grayhound::gpu
