#include "engine/run/parallel_for.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <system_error>

namespace grayhound::engine {

void parallel_for(ThreadPool& pool, unsigned threads, std::size_t tasks,
                  const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto helpers = static_cast<unsigned>(std::clamp<std::size_t>(tasks, 1, threads) - 1);
  pool.share(0, helpers, [&](unsigned) {
    try {
      for (std::size_t index = next++; index < tasks; index = next++) task(index);
    } catch (...) {
      next = tasks;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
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
