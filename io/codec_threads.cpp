#include "io/codec_threads.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

namespace grayhound::io {
namespace {

thread_local const CodecThreads* current = nullptr;

}  // namespace

CodecThreads::CodecThreads(unsigned threads, std::size_t files, Share share)
    : threads_(threads),
      files_(files),
      share_(std::move(share)),
      outer_(std::exchange(current, this)) {}

CodecThreads::~CodecThreads() { current = outer_; }

unsigned CodecThreads::slots() { return current != nullptr ? current->threads_ : 1; }

unsigned CodecThreads::fair_share() {
  if (current == nullptr || current->files_ >= current->threads_) return 1;
  return current->threads_ / static_cast<unsigned>(current->files_);
}

void CodecThreads::for_each(std::size_t count,
                            const std::function<void(std::size_t, unsigned)>& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t first_failed = count;
  std::exception_ptr failure;
  const auto loop = [&](unsigned slot) {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index, slot);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < first_failed) failure = std::current_exception();
        first_failed = std::min(first_failed, index);
      }
    }
  };
  if (current == nullptr || count < 2) {
    loop(0);
  } else {
    current->share_(static_cast<unsigned>(std::min<std::size_t>(count, slots())) - 1, loop);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace grayhound::io
