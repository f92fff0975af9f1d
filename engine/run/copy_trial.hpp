#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

namespace grayhound::engine {

/// Chooses between mapping a file's chunks and copying them, by timing both on the first ones.
/// Mapping costs time for each page and copying for each byte, so the faster way depends on the
/// processor and on the size of the file system's pages. Thread-safe.
class CopyTrial {
 public:
  struct Turn {
    bool copies = false;
    /// The chunk's time is to be recorded.
    bool is_timed = false;
  };

  /// An input of too few mapped chunks to repay a trial is mapped.
  CopyTrial(unsigned threads, std::uint64_t mapped_chunks);

  /// Says how to get the next chunk.
  Turn next();
  /// `time` includes the work on the chunk, which is faster on a copy in the cache.
  void record(Turn turn, std::uint64_t bytes, std::chrono::duration<double> time);

 private:
  struct Total {
    double bytes = 0;
    double seconds = 0;
  };

  std::uint64_t threads_;
  bool is_held_;
  std::mutex mutex_;
  std::uint64_t turns_ = 0;
  Total mapped_, copied_;
};

}  // namespace grayhound::engine
