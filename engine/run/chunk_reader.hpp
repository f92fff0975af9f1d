#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "engine/run/chunks.hpp"
#include "engine/run/copy_trial.hpp"

namespace grayhound::engine {

/// Hands out one part of a run, chunk by chunk. Thread-safe.
class ChunkReader {
 public:
  struct Taken {
    Chunk chunk;
    CopyTrial::Turn turn{.copies = true};
    std::chrono::steady_clock::time_point start;
  };

  ChunkReader(const Chunks& chunks, Part part, unsigned threads);

  /// Of the part, before any chunk is taken. An unknown end lies very far.
  [[nodiscard]] std::uint64_t first() const { return next_; }
  [[nodiscard]] std::uint64_t size() const { return end_ - next_; }

  /// Reads the next chunk, into the backend's memory unless it is mapped. Empty at the end.
  Taken take(Backend& backend);
  /// Lets go of a chunk's memory.
  void release(const Taken& taken);
  /// No more chunks are given after this.
  void stop() { stopped_ = true; }

 private:
  [[nodiscard]] io::Bytes bytes_of(const Chunk& chunk) const;
  Chunk claim(std::uint64_t most);
  Chunk take_mapped();
  Chunk take_copy(Backend& backend);

  const Chunks& chunks_;
  std::uint64_t mapped_bytes_ = 0;
  bool evicts_ = false;
  std::optional<CopyTrial> trial_;  ///< This is empty if the chunks cannot be mapped.
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::uint64_t next_;
  std::uint64_t end_;
};

}  // namespace grayhound::engine
