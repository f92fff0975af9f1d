#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <optional>

#include "core/buffer.hpp"
#include "core/handle.hpp"

// Checked calls and owners for the CUDA runtime.
namespace grayhound::gpu {

/// Throws DeviceError, with `action` and CUDA's reason, unless `status` is success.
void check(cudaError_t status, const char* action);

/// Throws UsageError, with `name`, for a pointer that the current device could not use. A kernel
/// that touched it would take the caller's whole CUDA context down.
void require_usable(const void* pointer, std::size_t alignment, const char* name);

struct DeviceAllocator {
  static void* allocate(std::size_t bytes);
  static void release(void* memory) { static_cast<void>(cudaFree(memory)); }
};

struct PinnedAllocator {
  static void* allocate(std::size_t bytes);
  static void release(void* memory) { static_cast<void>(cudaFreeHost(memory)); }
};

/// This serves buffers of many megabytes, because pinning huge pages is several times quicker than
/// cudaMallocHost.
struct HugePinnedAllocator {
  static constexpr std::size_t kPageBytes = std::size_t{2} << 20U;
  static void* allocate(std::size_t bytes);
  static void release(void* memory);
};

using DeviceBuffer = BasicBuffer<DeviceAllocator>;
using PinnedBuffer = BasicBuffer<PinnedAllocator>;
using Event = Handle<cudaEvent_t, cudaEventDestroy>;

Event make_event(unsigned flags);

class Stream {
 public:
  Stream();

  [[nodiscard]] cudaStream_t get() const { return stream_.get(); }
  /// Queues a copy in any direction.
  void copy(void* to, const void* from, std::size_t bytes) const;
  void clear(void* memory, std::size_t bytes) const;
  [[nodiscard]] bool is_idle() const;
  /// Sleeps rather than spins, because the other threads have use for the core.
  void wait() const;

 private:
  Handle<cudaStream_t, cudaStreamDestroy> stream_;
  Event done_;
};

/// Whether the stream is being captured into a CUDA graph.
bool is_capturing(cudaStream_t stream);

/// Makes a device the calling thread's, and creates its context if it has none.
void use_device(int device);

/// Gives the calling thread's device, and creates no context.
int current_device();

/// Makes a device the calling thread's for a while, and then gives the thread back the context that
/// it had, or none. Going back with cudaSetDevice() would create a context, which takes hundreds of
/// megabytes, on GPU 0 for every thread that had never chosen a device.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  /// The driver's handle of the device, if its context had to be made current.
  std::optional<int> entered_;
};

/// Gives the handle of the NVIDIA driver's library, or null if that is not installed. This loads
/// the library, but does not start the driver.
void* driver_library();

/// Gives an attribute of the calling thread's device.
int attribute(cudaDeviceAttr which);
inline unsigned multiprocessors() {
  return static_cast<unsigned>(attribute(cudaDevAttrMultiProcessorCount));
}

/// How many blocks of a kernel the whole device holds at once. Also grants the shared memory.
unsigned resident_blocks(const void* kernel, int threads, std::size_t shared_bytes);

}  // namespace grayhound::gpu
