#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "gpu/batch/queue.hpp"
#include "gpu/gpu.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

/// The pictures travel as a kernel's argument, so that the caller's stream needs no copy.
struct PictureList {
  static constexpr std::size_t kMost = 128;
  Pixels pictures[kMost];
};

constexpr unsigned kTensorThreads = 256;

template <class Element>
__global__ void __launch_bounds__(kTensorThreads)
    write_elements(const __grid_constant__ PictureList list, std::size_t count,
                   const __grid_constant__ TensorFormat format, Element* tensor) {
  const Pixels& picture = list.pictures[blockIdx.y];
  // A table spares each byte its two divisions.
  __shared__ Element table[3][256];
  if (picture.type == DType::u8) {
    for (int channel = 0; channel < format.channels; ++channel) {
      table[channel][threadIdx.x] =
          tensor_element<Element>(static_cast<std::uint8_t>(threadIdx.x), channel, format);
    }
    __syncthreads();
  }
  Element* const to = tensor + blockIdx.y * count * format.channels;
  for (std::size_t pixel = blockIdx.x * kTensorThreads + threadIdx.x; pixel < count;
       pixel += gridDim.x * kTensorThreads) {
    for (int channel = 0; channel < format.channels; ++channel) {
      const std::size_t own = picture.channels == 1 ? 0 : channel;
      const std::size_t from =
          picture.is_planar ? own * count + pixel : pixel * picture.channels + own;
      Element& element =
          to[format.is_planar ? channel * count + pixel : pixel * format.channels + channel];
      if (picture.type == DType::u8) {
        element = table[channel][static_cast<const std::uint8_t*>(picture.data)[from]];
      } else if (picture.type == DType::u16) {
        element = tensor_element<Element>(static_cast<const std::uint16_t*>(picture.data)[from],
                                          channel, format);
      } else {
        element =
            tensor_element<Element>(static_cast<const float*>(picture.data)[from], channel, format);
      }
    }
  }
}

/// Lends a queue with its pinned memory. The queues last as long as the process, because releasing
/// pinned memory waits for the whole device.
std::shared_ptr<batch::Queue> borrow_queue(int device) {
  struct Idle {
    std::mutex mutex;
    std::map<int, std::vector<std::unique_ptr<batch::Queue>>> queues;
  };
  static Idle& idle = *new Idle;
  std::unique_ptr<batch::Queue> queue;
  if (const std::scoped_lock lock(idle.mutex); !idle.queues[device].empty()) {
    queue = std::move(idle.queues[device].back());
    idle.queues[device].pop_back();
  }
  if (!queue) queue = batch::make_lasting_queue(device);
  return {queue.release(), [device](batch::Queue* lent) {
            const std::scoped_lock lock(idle.mutex);
            idle.queues[device].emplace_back(lent);
          }};
}

/// While a program captures a CUDA graph, some calls of any other thread would end that capture.
/// This gives the thread's former mode.
cudaStreamCaptureMode allow_captures() {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "start the GPU");
  return mode;
}

/// Does so for a while, on a thread that may be the caller's.
class CaptureScope {
 public:
  CaptureScope() = default;
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&former_)); }

 private:
  cudaStreamCaptureMode former_ = allow_captures();
};

/// For calls that cannot throw, on a thread that may be the caller's. After a failure of the
/// device, there is nothing left to release.
void clean_up_on(int device, const auto& action) try {
  const DeviceScope scope(device);
  action();
} catch (const DeviceError&) {
  return;
}

class CudaPictureDevice final : public PictureDevice {
 public:
  explicit CudaPictureDevice(int device) : device_(device) {}

  // Memory goes back to the system at the next wait that sees its release.
  ~CudaPictureDevice() override {
    clean_up_on(device_, [&] {
      if (!has_waiting_release_) releases_.wait();
    });
  }

  void enter() override {
    use_device(device_);
    allow_captures();
  }

  // cudaFree() would wait for the whole device, so both steps go through a stream.
  std::shared_ptr<std::byte> allocate(std::size_t bytes) override {
    const std::scoped_lock lock(allocating_);
    void* memory = nullptr;
    const cudaError_t status = cudaMallocAsync(&memory, bytes, allocations_.get());
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      return nullptr;
    }
    check(status, "allocate GPU memory");
    std::shared_ptr<std::byte> owner(static_cast<std::byte*>(memory), [this](std::byte* block) {
      clean_up_on(device_,
                  [&] { check(cudaFreeAsync(block, releases_.get()), "free GPU memory"); });
    });
    allocations_.wait();
    return owner;
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override {
    const DeviceScope scope(device_);
    const CaptureScope captures;
    return {static_cast<std::byte*>(HugePinnedAllocator::allocate(bytes)),
            HugePinnedAllocator::release};
  }

  std::unique_ptr<ImageBatch> make_batch(const BatchRequest& request) override {
    return batch::make_borrowing_batch(request, borrow_queue(device_));
  }

  [[nodiscard]] std::size_t work_bytes(const ImageTask& task,
                                       const BatchRequest& request) const override {
    return batch::work_bytes(task, request);
  }

  void upload(std::span<const Copy> copies) override {
    const std::shared_ptr<batch::Queue> queue = borrow_queue(device_);
    for (const Copy& copy : copies) queue->copy(copy.to, copy.from, copy.bytes);
    queue->wait();
  }

  std::unique_ptr<Fence> write_tensor(std::span<const Pixels> pictures, std::size_t count,
                                      const TensorFormat& format, void* to, void* stream) override {
    const DeviceScope scope(device_);
    const auto queue = static_cast<cudaStream_t>(stream);
    if (is_capturing(queue))
      throw UsageError("grayhound: a CUDA graph cannot capture the reading of files");
    require_usable(to, size_of(format.type), "the output");
    auto fence = std::make_unique<EventFence>(*this);
    // Each thread takes several pixels, which pay for its share of the table.
    const auto blocks = static_cast<unsigned>(
        std::min<std::size_t>(divide_up<std::size_t>(count, 8 * kTensorThreads), 4096));
    visit_element_type(format.type, [&]<class Element>(Element) {
      for (std::size_t first = 0; first < pictures.size(); first += PictureList::kMost) {
        const auto some =
            pictures.subspan(first, std::min(PictureList::kMost, pictures.size() - first));
        PictureList list{};
        std::ranges::copy(some, list.pictures);
        launch(write_elements<Element>,
               {dim3(blocks, static_cast<unsigned>(some.size())), kTensorThreads, queue}, list,
               count, format, static_cast<Element*>(to) + first * count * format.channels);
      }
    });
    check(cudaEventRecord(fence->event.get(), queue), "record an event");
    return fence;
  }

 private:
  struct EventFence final : Fence {
    explicit EventFence(CudaPictureDevice& device) : owner(device) {}

    ~EventFence() override {
      clean_up_on(owner.device_, [&] {
        if (is_passed()) return;
        owner.has_waiting_release_ = true;
        check(cudaStreamWaitEvent(owner.releases_.get(), event.get()), "wait for an event");
      });
    }

    [[nodiscard]] bool is_passed() const override {
      const cudaError_t status = cudaEventQuery(event.get());
      if (status != cudaErrorNotReady) check(status, "finish the GPU's work");
      return status == cudaSuccess;
    }

    CudaPictureDevice& owner;
    Event event = make_event(cudaEventDisableTiming);
  };

  int device_;
  std::mutex allocating_;
  Stream allocations_, releases_;
  std::atomic<bool> has_waiting_release_ = false;
};

}  // namespace

std::unique_ptr<PictureDevice> make_picture_device(int device) {
  require_device(device);
  const DeviceScope scope(device);
  return std::make_unique<CudaPictureDevice>(device);
}

}  // namespace grayhound::gpu
