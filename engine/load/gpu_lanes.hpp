// Brings a loader's pictures into a GPU's memory, where they wait until they are written to the
// caller's tensor. A lane is a thread that mostly sleeps: it takes the earliest pictures of one
// kind, decodes or uploads them together, and waits for that work. Several lanes keep the GPU busy,
// and their batches grow by themselves when they fall behind.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <thread>
#include <vector>

#include "engine/load/device_heap.hpp"
#include "engine/load/picture.hpp"

namespace grayhound::engine {

/// Thread-safe.
class GpuLanes {
 public:
  /// This is a file with its coded data, or else a picture that the CPU has decoded.
  struct Task {
    std::uint64_t number;
    Picture picture;
    std::optional<ImageTask> coded;
    /// The data is in one of these two.
    Buffer pageable;
    std::shared_ptr<std::byte> pinned;
    std::size_t host_bytes = 0;
    std::size_t work_bytes = 0;
  };

  /// Gets tasks on a lane's thread. Each has its picture in the GPU's memory now, or has no pixels,
  /// and must be decoded by the CPU. After a failure, there are no tasks.
  using Finish = std::function<void(std::span<Task>, std::exception_ptr failure)>;

  /// Tasks should hold about this much pinned memory at most.
  static constexpr std::size_t kUsualPinnedBytes = std::size_t{64} << 20U;

  /// `memory` is the limit for all that the lanes hold on the device. Only pictures that the caller
  /// is waiting for go beyond it. If `is_streaming`, many pictures are to be expected.
  GpuLanes(int device, std::size_t memory, bool is_streaming, Finish finish);
  GpuLanes(const GpuLanes&) = delete;
  GpuLanes& operator=(const GpuLanes&) = delete;
  ~GpuLanes() { stop(); }

  /// Call this only while there are no tasks.
  void set_request(const BatchRequest& request);
  /// Gives the task memory for a file of this size.
  std::uint8_t* reserve(Task& task, std::size_t bytes);
  /// Completes a task that has coded data. Returns false if that is too large for the lanes'
  /// memory.
  bool measure(Task& task) const;

  void add(Task task);
  /// Says that no more tasks are about to come, so that none should wait for company.
  void flush();
  /// Says that the caller is waiting for the pictures below this number.
  void want_until(std::uint64_t number);

  /// Queues the pictures on the caller's stream, and holds their memory until that has passed them.
  void write_tensor(std::vector<Picture> pictures, const TensorFormat& format, void* to,
                    void* stream);

  /// Returns when every lane has ended.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;

  /// One thread must go through the refinement scans of a progressive JPEG, so that takes several
  /// times as long. A batch holds its memory until its slowest picture is done, so the slow JPEGs
  /// are of four kinds, by their size.
  enum Kind : std::uint8_t { kDecoded, kQuick, kSlowJpeg };
  static constexpr int kKinds = kSlowJpeg + 4;

  struct Waiting {
    std::map<std::uint64_t, Task> tasks;
    std::size_t work_bytes = 0;
    Clock::time_point due;
    unsigned lanes = 0;  ///< So many are at work on this kind.
  };

  struct Load {
    Kind kind;
    std::vector<Task> tasks;
    std::shared_ptr<std::byte> work, pictures;
  };

  struct Written {
    std::vector<Picture> pictures;
    /// It comes last, so that it is destroyed before the pictures' memory is released.
    std::unique_ptr<PictureDevice::Fence> fence;
  };

  void serve();
  [[nodiscard]] bool is_full(const Waiting& waiting) const;
  [[nodiscard]] bool is_ready(Kind kind) const;
  static Kind kind_of(const Task& task);
  std::optional<Load> take_load();
  std::optional<Load> take_load(Kind kind);
  bool find_memory(Load& load, std::size_t count);
  void decode(Load& load);
  void upload(Load& load);

  std::unique_ptr<PictureDevice> device_;
  std::size_t memory_;
  DeviceHeap work_heap_, picture_heap_;
  Finish finish_;
  BatchRequest request_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Waiting, kKinds> waiting_;
  std::list<Written> written_;
  std::uint64_t wanted_end_ = 0;
  bool has_watcher_ = false;
  bool is_stopped_ = false;
  std::vector<std::jthread> lanes_;
};

}  // namespace grayhound::engine
