#include "engine/run/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <system_error>
#include <utility>

#include "core/task_loop.hpp"
#include "engine/run/spare_thread.hpp"

namespace grayhound::engine {

ThreadPool::~ThreadPool() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

void ThreadPool::run(unsigned workers, unsigned most, const Step& step) {
  std::unique_lock lock(mutex_);
  size_ = std::min(most, capacity_);
  first_workers_ = workers;
  step_ = &step;
  ++changes_;
  changed_.notify_all();
  grow_to(workers);
  while (step_ != nullptr) serve(0, lock);
  helper_left_.wait(lock, [&] { return stepping_ == 0; });
  size_ = capacity_;
  first_workers_ = 1;
  if (failure_) std::rethrow_exception(std::exchange(failure_, {}));
}

void ThreadPool::grow_to(unsigned workers) {
  while (threads_.size() + 1 < std::min(workers, size_)) {
    std::jthread thread = spare_thread([this, worker = static_cast<unsigned>(threads_.size()) + 1] {
      std::unique_lock lock(mutex_);
      while (!stopped_) serve(worker, lock);
    });
    // Fewer threads do the same work.
    if (!thread.joinable()) return;
    threads_.push_back(std::move(thread));
  }
}

void ThreadPool::end_run() {
  const std::scoped_lock lock(mutex_);
  step_ = nullptr;
  ++changes_;
  changed_.notify_all();
}

void ThreadPool::wake() {
  const std::scoped_lock lock(mutex_);
  ++changes_;
  changed_.notify_all();
}

void ThreadPool::serve(unsigned worker, std::unique_lock<std::mutex>& lock) {
  const std::uint64_t seen = changes_;
  if (const Step* const step = step_; step != nullptr && worker < size_) {
    ++stepping_;
    lock.unlock();
    bool worked = true;
    std::exception_ptr failure;
    try {
      worked = (*step)(worker);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) {
      if (!failure_) failure_ = failure;
      step_ = nullptr;
      ++changes_;
      changed_.notify_all();
    }
    if (--stepping_ == 0 && step_ == nullptr) helper_left_.notify_all();
    if (worked) return;
  }
  const auto found =
      std::ranges::find_if(offers_, [](const Offer* offer) { return offer->places > 0; });
  if (found == offers_.end() || worker >= size_)
    return changed_.wait(lock, [&] { return stopped_ || changes_ != seen; });
  Offer& offer = **found;
  --offer.places;
  ++offer.working;
  lock.unlock();
  offer.loop(worker);
  lock.lock();
  offer.places = 0;
  --offer.working;
  helper_left_.notify_all();
}

void ThreadPool::share(unsigned worker, unsigned helpers,
                       const std::function<void(unsigned)>& loop) {
  if (helpers == 0 || size_ == 1) return loop(worker);
  Offer offer{loop, helpers};
  std::unique_lock lock(mutex_);
  grow_to(first_workers_ * (helpers + 1));
  offers_.push_back(&offer);
  ++changes_;
  changed_.notify_all();
  lock.unlock();
  loop(worker);
  lock.lock();
  std::erase(offers_, &offer);
  helper_left_.wait(lock, [&] { return offer.working == 0; });
}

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
