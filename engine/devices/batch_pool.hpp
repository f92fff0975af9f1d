#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/jpeg/batch.hpp"
#include "io/image/image.hpp"

namespace grayhound::engine {

struct Context;
struct Job;
struct JpegOperation;

/// A batch, and the jobs whose pictures are in it.
struct LoadedBatch {
  struct Picture {
    std::size_t job;
    io::ImageInfo info;
    JpegOutput output;
  };

  enum class Added : std::uint8_t { yes, next_batch, never };

  /// Reads the file of the last of `pictures` into the batch, and completes that entry.
  Added add_file(const Context& context, const JpegOperation& operation, const Job& job);

  std::unique_ptr<JpegBatch> batch;
  int device = 0;
  std::vector<Picture> pictures;
};

/// The JPEG batches of all GPUs. Each is free, submitted, or lent to one worker. The batches of
/// a faster GPU come back sooner, so that it gets more of the work. Thread-safe.
class BatchPool {
 public:
  void add(int device, std::vector<std::unique_ptr<JpegBatch>> batches);
  /// Whether any batch is still in use, wherever it is.
  [[nodiscard]] bool has_batches() const;

  // Each lends a batch, or returns null.
  LoadedBatch* take_free();
  LoadedBatch* take_done();
  LoadedBatch* take_oldest();

  // Each ends a loan.
  void put_submitted(LoadedBatch* loaded);
  void put_free(LoadedBatch* loaded);
  /// Counts a batch that has failed and is not used again. Returns whether it was the last.
  bool retire_one();

 private:
  mutable std::mutex mutex_;
  std::deque<LoadedBatch> all_;
  std::size_t retired_ = 0;
  std::vector<LoadedBatch*> free_;
  std::deque<LoadedBatch*> submitted_;
};

}  // namespace grayhound::engine
