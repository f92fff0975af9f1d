#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace grayhound::engine {

/// Threads that take jobs while there are any, and otherwise help with each other's. Each has a
/// number below size(). A thread starts only when there is work for it.
class ThreadPool {
 public:
  /// Does one piece of work and returns true, or returns false if there is none for now.
  using Step = std::function<bool(unsigned worker)>;

  explicit ThreadPool(unsigned size) : capacity_(size), size_(size) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// During a run, this is the number of threads that the run may use.
  [[nodiscard]] unsigned size() const { return size_; }

  /// Runs `step` on `workers` threads, this one among them, until end_run(). Up to `most` threads
  /// may help them. The first exception ends the run and is rethrown.
  void run(unsigned workers, unsigned most, const Step& step);
  void end_run();
  /// Says that a step that found nothing may now find something.
  void wake();

  /// Runs `loop` here and on up to `helpers` workers that fall idle, and returns when all have
  /// left it. `loop` must not throw, and must return at once if no work is left.
  void share(unsigned worker, unsigned helpers, const std::function<void(unsigned worker)>& loop);

 private:
  struct Offer {
    const std::function<void(unsigned)>& loop;
    unsigned places;
    unsigned working = 0;
  };

  /// Does one step, helps with one offer, or waits for a change.
  void serve(unsigned worker, std::unique_lock<std::mutex>& lock);
  void grow_to(unsigned workers);

  unsigned capacity_;
  unsigned size_;
  unsigned first_workers_ = 1;
  /// It is null between runs, when the threads only help.
  const Step* step_ = nullptr;
  unsigned stepping_ = 0;  ///< The number of threads that are inside a step.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable helper_left_;
  std::uint64_t changes_ = 0;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::vector<Offer*> offers_;
  std::vector<std::jthread> threads_;
};

/// Calls `task` with each index below `tasks`, on this thread and on up to `threads` - 1 of the
/// pool's. An exception stops them, and that of the lowest index is rethrown.
void parallel_for(ThreadPool& pool, unsigned threads, std::size_t tasks,
                  const std::function<void(std::size_t)>& task);

/// The pool that the library's calls share. Its threads sleep between calls, because waking one is
/// quicker than starting one. The child of a fork() gets a new pool.
ThreadPool& process_pool();

}  // namespace grayhound::engine
