#include "engine/run/parallel_for.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <system_error>

#include "core/task_loop.hpp"

namespace grayhound::engine {

void parallel_for(ThreadPool& pool, unsigned threads, std::size_t tasks,
                  const std::function<void(std::size_t)>& task) {
  const auto helpers = static_cast<unsigned>(std::clamp<std::size_t>(tasks, 1, threads) - 1);
  run_tasks(
      tasks, [&](std::size_t index, unsigned) { task(index); },
      [&](const auto& loop) { pool.share(0, helpers, loop); });
}

ThreadPool& process_pool() {
  // No pool is ever destroyed. At exit a call may still be using it, and after a fork() its threads
  // are gone and its mutex may be locked.
  static std::atomic<ThreadPool*> current = nullptr;
  ThreadPool* pool = current;
  if (pool != nullptr) return *pool;
  if (const int error = ::pthread_atfork(nullptr, nullptr, [] { current = nullptr; }); error != 0)
    throw std::system_error(error, std::generic_category(), "grayhound: cannot prepare for fork()");
  auto made = std::make_unique<ThreadPool>(std::numeric_limits<unsigned>::max());
  return current.compare_exchange_strong(pool, made.get()) ? *made.release() : *pool;
}

}  // namespace grayhound::engine
