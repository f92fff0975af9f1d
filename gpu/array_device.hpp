#pragma once

#include <functional>
#include <memory>

#include "core/array_device.hpp"
#include "grayhound/array.hpp"

// Without CUDA's headers, so that it also serves a build that has no GPU support. There, each
// function throws DeviceError.
namespace grayhound::gpu {

/// `device` is the calling thread's for as long as the result lives. `execution` must outlive it.
std::unique_ptr<ArrayDevice> make_array_device(int device, const Execution& execution);

/// Calls `work` while `device` is the calling thread's, and creates no context on another device.
void with_device(int device, const std::function<void()>& work);

/// Gives memory for the work that the stream takes while the result lives. The stream frees it once
/// that work is done, so neither step waits. The stream must not be a default one.
std::shared_ptr<void> allocate_on_stream(int device, void* stream, std::size_t bytes);

/// Waits for the stream, and then copies `to.size()` bytes. Returns false, and does neither, if a
/// graph is capturing the stream.
bool download(int device, void* stream, const void* from, std::span<std::byte> to);

}  // namespace grayhound::gpu
