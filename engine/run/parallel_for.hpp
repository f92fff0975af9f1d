#pragma once

#include <atomic>

#include "engine/run/thread_pool.hpp"

namespace grayhound::engine {

/// Calls `task` with each index below `tasks`, on threads that end with the call. The first
/// exception stops them, and is rethrown.
inline void parallel_for(unsigned threads, std::size_t tasks,
                         const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  ThreadPool pool(threads);
  pool.run(static_cast<unsigned>(std::min<std::size_t>(threads, tasks)), [&](unsigned) {
    const std::size_t index = next++;
    index < tasks ? task(index) : pool.stop();
    return true;
  });
}

}  // namespace grayhound::engine
