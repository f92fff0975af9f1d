#include <array>

#include "gpu/batch/queue.hpp"
#include "gpu/batch/stages.hpp"
#include "gpu/gpu.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace batch {
namespace {

template <class Stage>
__global__ void __launch_bounds__(Stage::kThreads)
    run_stage(const Grid<typename Stage::Item> grid, const __grid_constant__ Settings settings) {
  __shared__ typename Stage::Shared shared;
  run_thread_block<Stage>(grid, blockIdx.x, settings, shared);
}

class CudaQueue final : public Queue {
 public:
  CudaQueue(int device, bool is_lasting) : device_(device), is_lasting_(is_lasting) {}

  std::byte* pinned_memory(unsigned which, std::size_t bytes) override {
    use_device(device_);
    // Nothing less is pinned anyway.
    bytes = std::max(bytes, HugePinnedAllocator::kPageBytes);
    if (is_lasting_ && bytes > pinned_bytes_[which]) {
      outgrown_.push_back(std::exchange(pinned_[which], {}));
      bytes = pinned_bytes_[which] = std::bit_ceil(bytes);
    }
    return pinned_[which].reserve(bytes);
  }

  std::byte* device_memory(std::size_t bytes) override {
    use_device(device_);
    if (bytes > device_bytes_) {
      // A fresh buffer takes no more than it is asked for.
      memory_ = {};
      device_bytes_ = bytes;
    }
    return memory_.reserve(bytes);
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    stream().copy(to, from, bytes);
  }
  void clear(void* memory, std::size_t bytes) override { stream().clear(memory, bytes); }

  void launch(const Work& work) override {
    const cudaStream_t queue = stream().get();
    work.for_each_launch([&]<class Stage>(Stage, Grid<typename Stage::Item> grid, unsigned blocks) {
      gpu::launch(run_stage<Stage>, {blocks, Stage::kThreads, queue}, grid, work.settings);
    });
  }

  bool is_idle() override { return stream().is_idle(); }
  void wait() override { stream().wait(); }

 private:
  /// Any thread may come here, and from any other device.
  const gpu::Stream& stream() {
    use_device(device_);
    return stream_;
  }

  using Pinning = BasicBuffer<HugePinnedAllocator>;

  int device_;
  bool is_lasting_;
  gpu::Stream stream_;
  std::array<Pinning, kPinnedBuffers> pinned_;
  std::array<std::size_t, kPinnedBuffers> pinned_bytes_{};
  std::vector<Pinning> outgrown_;
  DeviceBuffer memory_;
  std::size_t device_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Queue> make_lasting_queue(int device) {
  return std::make_unique<CudaQueue>(device, true);
}

}  // namespace batch

std::vector<std::unique_ptr<ImageBatch>> make_image_batches(int device, const BatchRequest& request,
                                                            BatchLimits limits) {
  use_device(device);
  return batch::make_batches(request, limits, free_bytes(device),
                             [&] { return std::make_unique<batch::CudaQueue>(device, false); });
}

std::unique_ptr<Inflater> make_inflater(int device) {
  use_device(device);
  return batch::make_inflater(std::make_unique<batch::CudaQueue>(device, false));
}

}  // namespace grayhound::gpu
