#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "core/image_batch.hpp"
#include "core/inflater.hpp"

namespace grayhound::gpu::batch {

struct Work;

/// What a batch needs of a device: memory, and a stream of copies and launches.
class Queue {
 public:
  static constexpr unsigned kPinnedBuffers = Inflater::kDataBuffers + Inflater::kOutputBuffers + 1;

  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Each loses its contents when it grows.
  virtual std::byte* pinned_memory(unsigned which, std::size_t bytes) = 0;
  virtual std::byte* device_memory(std::size_t bytes) = 0;

  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(void* memory, std::size_t bytes) = 0;
  virtual void launch(const Work& work) = 0;
  virtual bool is_idle() = 0;
  virtual void wait() = 0;
};

/// Gives a queue of the calling thread's device that never releases pinned memory while it lives.
std::unique_ptr<Queue> make_lasting_queue(int device);

/// Gives a batch that must be lent its device memory. That is the sum of its tasks' work_bytes().
std::unique_ptr<ImageBatch> make_borrowing_batch(const BatchRequest& request,
                                                 std::shared_ptr<Queue> queue);
std::size_t work_bytes(const ImageTask& task, const BatchRequest& request);

/// Batches that together keep within `free_bytes` of a device's memory, each with its own queue.
/// They take at most three quarters of those bytes.
std::vector<std::unique_ptr<ImageBatch>> make_batches(
    const BatchRequest& request, BatchLimits limits, std::size_t free_bytes,
    const std::function<std::unique_ptr<Queue>()>& make_queue);

std::unique_ptr<Inflater> make_inflater(std::unique_ptr<Queue> queue);

}  // namespace grayhound::gpu::batch
