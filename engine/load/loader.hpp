// A Loader reads files into pictures for a program, and gives them back in the order in which they
// were asked for. Its workers take one file at a time. Without a GPU they decode it (picture.hpp).
// With one they only read and index a file, and the lanes (gpu_lanes.hpp) gather those into
// batches. A file that the GPU cannot take, or doubts, is decoded by a worker and uploaded by a
// lane. Last, write_tensor() gives the pictures the type and the layout of the caller's array.
//
// The command's Dispatcher has a fixed list of jobs and the whole GPU, so each of its workers fills
// a large batch. A loader is fed while it runs and has little memory, so its workers share batches.
#pragma once

#include <deque>

#include "engine/load/gpu_lanes.hpp"

namespace grayhound::engine {

/// The resources of a loader, which may serve one request after another.
struct LoaderSetup {
  unsigned threads = 0;  ///< 0 means one for each core.
  std::optional<int> gpu;
  std::size_t gpu_memory = 0;
  /// Otherwise it works only during take(), and the calling thread works too.
  bool works_ahead = false;

  bool operator==(const LoaderSetup&) const = default;
};

struct LoadJob {
  Job job;
  Framing framing;
  /// These are read with it. One that has no name is absent.
  std::vector<io::Source> labels;
};

struct Loaded {
  std::string name;
  Picture picture;
  std::string error;  ///< If this is not empty, there is no picture.
  std::vector<std::optional<io::ByteVector>> labels;
  bool decoded_on_gpu = false;
};

/// One thread at a time may use it, but any may call stop().
class Loader {
 public:
  /// Throws DeviceError if the GPU cannot be used.
  explicit Loader(const LoaderSetup& setup);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader() { stop(); }

  [[nodiscard]] const LoaderSetup& setup() const { return setup_; }
  [[nodiscard]] unsigned threads() const { return runtime_.threads; }
  /// Call this only while there are no jobs.
  void set_request(const Request& request, const TensorFormat& tensor);

  void add(std::vector<LoadJob> jobs);
  /// Waits for the next `count` jobs, and calls `poll` meanwhile. If that throws, a loader that
  /// works ahead can be asked again, and any other must be stopped. Throws DeviceError.
  std::vector<Loaded> take(std::size_t count, const std::function<void()>& poll);
  /// The pictures must have one size. On a GPU, the work is only queued on the stream.
  void write_tensor(std::vector<Picture> pictures, const TensorFormat& tensor, void* to,
                    void* stream);

  /// Returns when no thread is at work any more.
  void stop();

 private:
  struct Slot {
    std::uint64_t number;
    LoadJob job;
    Loaded loaded;
    bool is_done = false;
  };

  bool step(Worker& worker);
  Slot* next_slot(bool& only_on_cpu);
  /// Gives nothing if the slot's job has failed.
  std::optional<GpuLanes::Task> prepare(Slot& slot, bool only_on_cpu, Worker& worker);
  bool index_file(const LoadJob& job, const io::Format& format, io::Input& input, std::size_t size,
                  GpuLanes::Task& task);
  void finish_on_gpu(std::span<GpuLanes::Task> tasks, std::exception_ptr failure);
  // These need the mutex.
  [[nodiscard]] bool holds_enough() const;
  void release_bytes(std::size_t bytes, std::size_t pinned);
  void finish(Slot& slot);

  LoaderSetup setup_;
  Runtime runtime_;
  Request request_;
  TensorFormat tensor_;
  /// It comes before the slots, whose pictures may lie in its memory.
  std::unique_ptr<GpuLanes> lanes_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::deque<Slot> slots_;
  /// These count jobs from the start: those taken back, begun and waited for.
  std::uint64_t taken_ = 0, begun_ = 0, wanted_ = 0;
  std::size_t missing_ = 0;    ///< So many of the jobs that are waited for are not done.
  std::size_t preparing_ = 0;  ///< So many workers are at a job.
  std::deque<Slot*> handed_back_;
  /// This is the host memory of the pictures and the files that wait for the caller or for a lane.
  std::size_t held_bytes_ = 0;
  std::size_t pinned_bytes_ = 0;  ///< This part of it is pinned.
  std::exception_ptr failure_;

  std::mutex stopping_;
  std::jthread background_;
};

}  // namespace grayhound::engine
