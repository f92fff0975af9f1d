#include "gpu/runtime.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdlib>
#include <string>
#include <tuple>

#include "core/error.hpp"
#include "core/portable.hpp"

namespace grayhound::gpu {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  void* const library = driver_library();
  void* const address = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (address == nullptr) throw DeviceError(std::string("the NVIDIA driver has no ") + name);
  return reinterpret_cast<Function*>(address);
}

/// The runtime has no calls on contexts. The driver's are looked up and not linked, so that the
/// library also loads where there is no driver.
struct ContextCalls {
  decltype(&cuDeviceGet) device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuCtxGetCurrent) current =
      driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxPushCurrent) push =
      driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
  decltype(&cuCtxPopCurrent) pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuDevicePrimaryCtxRelease) release =
      driver_function<decltype(cuDevicePrimaryCtxRelease)>("cuDevicePrimaryCtxRelease_v2");
};

const ContextCalls& context_calls() {
  static const ContextCalls calls;
  return calls;
}

/// The runtime gives the driver's errors the same numbers, and so has their texts.
void check_driver(CUresult status) { check(static_cast<cudaError_t>(status), "start the GPU"); }

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Reset the thread's last error, or the caller's next launch would report this one again.
  static_cast<void>(cudaGetLastError());
  throw DeviceError(std::string("cannot ") + action + ": " + cudaGetErrorString(status));
}

void require_usable(const void* pointer, std::size_t alignment, const char* name) {
  const auto refuse = [&](const char* cause) {
    throw UsageError(std::string("grayhound: ") + name + cause);
  };
  if (pointer == nullptr) refuse(" is null");
  if (std::bit_cast<std::uintptr_t>(pointer) % alignment != 0)
    refuse(" is not aligned to its type");
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "examine a pointer");
  if (attributes.type == cudaMemoryTypeUnregistered)
    refuse(" is not device, managed or pinned memory");
  if (attributes.type == cudaMemoryTypeDevice && attributes.devicePointer == nullptr &&
      attributes.device != current_device())
    refuse(" is on another GPU");
}

void* DeviceAllocator::allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate GPU memory");
  return memory;
}

void* PinnedAllocator::allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "allocate pinned memory");
  return memory;
}

void* HugePinnedAllocator::allocate(std::size_t bytes) {
  bytes = divide_up(bytes, kPageBytes) * kPageBytes;
  Handle<char*, std::free> memory(static_cast<char*>(std::aligned_alloc(kPageBytes, bytes)));
  if (!memory) throw DeviceError("cannot allocate pinned memory: out of memory");
  // Small pages work too.
  static_cast<void>(::madvise(memory.get(), bytes, MADV_HUGEPAGE));
  // Left to the driver, the pages would be cleared under a lock that all threads share.
  for (std::size_t offset = 0; offset < bytes; offset += kPageBytes) memory.get()[offset] = 0;
  check(cudaHostRegister(memory.get(), bytes, cudaHostRegisterDefault), "allocate pinned memory");
  return memory.release();
}

void HugePinnedAllocator::release(void* memory) {
  static_cast<void>(cudaHostUnregister(memory));
  std::free(memory);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event(event);
}

Stream::Stream() : done_(make_event(cudaEventBlockingSync | cudaEventDisableTiming)) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream);
}

void Stream::copy(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "copy to or from the GPU");
}

void Stream::clear(void* memory, std::size_t bytes) const {
  check(cudaMemsetAsync(memory, 0, bytes, get()), "clear GPU memory");
}

bool Stream::is_idle() const {
  const cudaError_t status = cudaStreamQuery(get());
  if (status != cudaErrorNotReady) check(status, "finish the GPU's work");
  return status == cudaSuccess;
}

void Stream::wait() const {
  check(cudaEventRecord(done_.get(), get()), "record an event");
  check(cudaEventSynchronize(done_.get()), "finish the GPU's work");
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "examine a stream");
  return status != cudaStreamCaptureStatusNone;
}

void use_device(int device) { check(cudaSetDevice(device), "start the GPU"); }

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "find the GPU");
  return device;
}

DeviceScope::DeviceScope(int device) {
  const int callers_device = current_device();
  const ContextCalls& calls = context_calls();
  CUcontext context = nullptr;
  check_driver(calls.current(&context));
  if (context != nullptr && callers_device == device) return;
  CUdevice handle = 0;
  check_driver(calls.device(&handle, device));
  check_driver(calls.retain(&context, handle));
  if (const CUresult status = calls.push(context); status != CUDA_SUCCESS) {
    static_cast<void>(calls.release(handle));
    check_driver(status);
  }
  entered_ = handle;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has already found the calls.
DeviceScope::~DeviceScope() {
  if (!entered_) return;
  CUcontext ours = nullptr;
  static_cast<void>(context_calls().pop(&ours));
  static_cast<void>(context_calls().release(*entered_));
}

void* driver_library() {
  // It is never closed, since the runtime goes on using it.
  static void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY);
  return library;
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, current_device()), "query the GPU");
  return value;
}

unsigned resident_blocks(const void* kernel, int threads, std::size_t shared_bytes) {
  constexpr std::size_t kGrantedUnasked = 48 << 10;
  if (shared_bytes > kGrantedUnasked) {
    // Always the most, since another thread may be about to launch with more than this one.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
          "reserve shared memory");
  }
  // A loop asks the same again and again, and the query is a good part of a small call's time.
  using Question = std::tuple<int, const void*, int, std::size_t>;
  thread_local std::pair<Question, unsigned> last;
  if (const Question question{current_device(), kernel, threads, shared_bytes};
      question != last.first) {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes),
          "query the GPU");
    last = {question, blocks * multiprocessors()};
  }
  return last.second;
}

}  // namespace grayhound::gpu
