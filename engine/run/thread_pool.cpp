#include "engine/run/thread_pool.hpp"

#include <algorithm>

#include "engine/run/spare_thread.hpp"

namespace grayhound::engine {

void ThreadPool::run(unsigned workers, Step step) {
  step_ = std::move(step);
  first_workers_ = workers;
  threads_.reserve(size_);
  {
    const std::scoped_lock lock(mutex_);
    grow_to(workers);
  }
  serve(0);
  // Once stopped, the pool no longer grows.
  for (std::jthread& thread : threads_) thread.join();
  if (failure_) std::rethrow_exception(failure_);
}

void ThreadPool::grow_to(unsigned workers) {
  while (!stopped_ && threads_.size() + 1 < std::min(workers, size_)) {
    std::jthread thread = spare_thread(
        [this, worker = static_cast<unsigned>(threads_.size()) + 1] { serve(worker); });
    // Fewer threads do the same work.
    if (!thread.joinable()) return;
    threads_.push_back(std::move(thread));
  }
}

void ThreadPool::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

void ThreadPool::wake() {
  const std::scoped_lock lock(mutex_);
  ++changes_;
  changed_.notify_all();
}

void ThreadPool::serve(unsigned worker) {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    const std::uint64_t seen = changes_;
    lock.unlock();
    try {
      const bool worked = step_(worker);
      lock.lock();
      if (!worked) help_or_wait(worker, seen, lock);
    } catch (...) {
      if (!lock) lock.lock();
      if (!failure_) failure_ = std::current_exception();
      stopped_ = true;
      changed_.notify_all();
    }
  }
}

void ThreadPool::help_or_wait(unsigned worker, std::uint64_t seen,
                              std::unique_lock<std::mutex>& lock) {
  const auto found =
      std::ranges::find_if(offers_, [](const Offer* offer) { return offer->places > 0; });
  if (found == offers_.end())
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

}  // namespace grayhound::engine
