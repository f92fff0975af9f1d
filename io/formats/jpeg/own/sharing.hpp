#pragma once

#include <cstdint>

#include "io/codec_threads.hpp"

// How the decoder and the encoder share one picture among the threads that have no file.
namespace grayhound::io::jpeg {

/// Threads are woken for each band of about this size, and its memory costs page faults once.
inline constexpr std::uint64_t kSharedBandPixels = std::uint64_t{2} << 20U;

inline unsigned threads_for(std::uint64_t pixels) {
  // A smaller picture is done before sleeping threads could help.
  constexpr std::uint64_t kLeastSharedPixels = std::uint64_t{1} << 20U;
  return pixels < kLeastSharedPixels ? 1 : CodecThreads::fair_share();
}

}  // namespace grayhound::io::jpeg
