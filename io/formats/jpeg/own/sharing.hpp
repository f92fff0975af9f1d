#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "io/codec_threads.hpp"

// How the decoder and the encoder share one picture among the threads that have no file.
namespace grayhound::io::jpeg {

/// Threads are woken for each band of about this size, and its memory costs page faults once.
/// With larger bands, the decoder and the encoder would wait for each other.
inline constexpr std::uint64_t kSharedBandPixels = std::uint64_t{512} << 10U;

inline unsigned threads_for(std::uint64_t pixels) {
  // A smaller picture is done before sleeping threads could help.
  constexpr std::uint64_t kLeastSharedPixels = std::uint64_t{1} << 20U;
  // The engine lets three threads read, compute and write at once. Bands make them wait for each
  // other, which only a few more threads make up for.
  constexpr unsigned kLeastThreads = 6;
  const unsigned threads = CodecThreads::fair_share();
  return pixels < kLeastSharedPixels || threads < kLeastThreads ? 1 : threads;
}

/// Lets threads take a step in the order of their work. The work must be handed out in that order.
class Turns {
 public:
  /// Returns false if the turn may never come, because a thread has failed and set `is_stopped`.
  [[nodiscard]] bool wait_for(std::uint32_t turn, const std::atomic<bool>& is_stopped) const {
    // A turn is over sooner than a thread could sleep and wake.
    while (current_ != turn && !is_stopped) std::this_thread::yield();
    return current_ == turn;
  }
  void pass_to(std::uint32_t turn) { current_ = turn; }

 private:
  std::atomic<std::uint32_t> current_ = 0;
};

}  // namespace grayhound::io::jpeg
