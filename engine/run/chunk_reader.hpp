#pragma once

#include <atomic>
#include <mutex>

#include "engine/run/chunks.hpp"

namespace grayhound::engine {

/// Hands out one part of a run, chunk by chunk. Thread-safe.
class ChunkReader {
 public:
  ChunkReader(const Chunks& chunks, Part part, unsigned threads);

  /// Of the part, before any chunk is taken. An unknown end lies very far.
  [[nodiscard]] std::uint64_t first() const { return next_; }
  [[nodiscard]] std::uint64_t size() const { return end_ - next_; }

  /// Reads the next chunk, into the backend's memory unless it is mapped. Empty at the end.
  Chunk take(Backend& backend);
  /// Lets go of a chunk's memory.
  void release(const Chunk& chunk, const Backend& backend) const;
  /// No more chunks are given after this.
  void stop() { stopped_ = true; }

 private:
  [[nodiscard]] bool maps_for(const Backend& backend) const {
    return mapped_bytes_ > 0 && backend.reads_in_place();
  }
  [[nodiscard]] io::Bytes bytes_of(const Chunk& chunk) const;
  Chunk claim(std::uint64_t most);
  Chunk take_mapped();
  Chunk take_copy(Backend& backend);

  const Chunks& chunks_;
  std::uint64_t mapped_bytes_ = 0;
  bool evicts_ = false;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::uint64_t next_;
  std::uint64_t end_;
};

}  // namespace grayhound::engine
