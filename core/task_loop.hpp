#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>

namespace grayhound {

/// Calls `task(index, worker)` with each index below `count`. `share(loop)` must call
/// `loop(worker)` on one or more threads, and wait for them. An exception stops them, and that of
/// the lowest index is rethrown.
void run_tasks(std::size_t count, const auto& task, const auto& share) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t first_failed = count;
  std::exception_ptr failure;
  share([&](unsigned worker) {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index, worker);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < first_failed) failure = std::current_exception();
        first_failed = std::min(first_failed, index);
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace grayhound
