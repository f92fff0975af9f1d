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

  explicit ThreadPool(unsigned size) : size_(size) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  [[nodiscard]] unsigned size() const { return size_; }

  /// Runs `step` on `workers` threads, this one among them, until stop(). The first exception
  /// stops the pool and is rethrown.
  void run(unsigned workers, Step step);
  void stop();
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

  void serve(unsigned worker);
  void help_or_wait(unsigned worker, std::uint64_t seen, std::unique_lock<std::mutex>& lock);
  void grow_to(unsigned workers);

  unsigned size_;
  unsigned first_workers_ = 1;
  // Without run(), the threads only help.
  Step step_ = [](unsigned) { return false; };
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable helper_left_;
  std::uint64_t changes_ = 0;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::vector<Offer*> offers_;
  std::vector<std::jthread> threads_;
};

}  // namespace grayhound::engine
