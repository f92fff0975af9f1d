#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "cpu/backend.hpp"
#include "engine/runtime.hpp"

namespace grayhound::engine {

/// What one thread keeps from job to job.
class Worker {
 public:
  Worker(Runtime& owner, unsigned index) : runtime(owner), number(index) {}

  /// May change from the CPU to the GPU between chunks.
  Backend& backend() {
    Backend* const gpu = runtime.accelerator.backend(number);
    if (gpu != nullptr) used_gpu_ = gpu;
    return gpu != nullptr ? *gpu : *cpu_;
  }

  Backend& cpu() { return *cpu_; }
  /// For data that is on the GPU already.
  Backend& gpu() { return *(used_gpu_ = &runtime.accelerator.gpu_backend(number)); }

  /// All that this worker has counted and summed since the last call.
  Tally collect() {
    Tally tally = cpu_->collect();
    if (Backend* const gpu = std::exchange(used_gpu_, nullptr)) tally += gpu->collect();
    return tally;
  }

  /// Frees the host memory that chunks have taken. Nothing may be waiting for collect().
  void release_buffers() {
    cpu_ = cpu::make_backend();
    for (Buffer* const buffer : {&sliced, &picture, &scratch, &marks, &values, &kept}) *buffer = {};
  }

  Runtime& runtime;
  const unsigned number;
  // A chunk can pass through all of these, in this order.
  Buffer sliced, picture, scratch, marks, values, kept;

  // Of the job that this worker owns.
  Part part;
  const io::DecodedPixels* decoded = nullptr;  ///< If a GPU has decoded its file, this is set.
  std::uint64_t job_bytes = 0;
  std::atomic<std::uint64_t> reported_bytes = 0;

 private:
  std::unique_ptr<Backend> cpu_ = cpu::make_backend();
  Backend* used_gpu_ = nullptr;
};

}  // namespace grayhound::engine
