#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/image_batch.hpp"
#include "io/format.hpp"

namespace grayhound::engine {

struct Context;
struct Job;
struct BatchOperation;

/// A batch, and the jobs whose pictures are in it.
struct LoadedBatch {
  struct Picture {
    std::size_t job;
    const io::Format* format;
    io::ImageInfo info;
    ImageOutput output;

    /// Whether its pixels come back, and must still be encoded or measured.
    [[nodiscard]] bool needs_cpu() const {
      return output == ImageOutput::pixels || output == ImageOutput::stored;
    }
  };

  enum class Added : std::uint8_t { yes, next_batch, never };

  /// Reads the file of the last of `pictures` into the batch, and completes that entry.
  Added add_file(const Context& context, const BatchOperation& operation, const Job& job);

  std::unique_ptr<ImageBatch> batch;
  int device = 0;
  std::vector<Picture> pictures;
};

/// The batches of all GPUs. Each is free, submitted, or lent to one worker. The batches of
/// a faster GPU come back sooner, so that it gets more of the work. Thread-safe.
class BatchPool {
 public:
  void add(int device, std::vector<std::unique_ptr<ImageBatch>> batches);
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
