#include "app/run/team.hpp"

#include <algorithm>

#include "app/run/spare_thread.hpp"

namespace grayhound::app {

void Team::run(unsigned members, Step step) {
  step_ = std::move(step);
  first_members_ = members;
  threads_.reserve(size_);
  {
    const std::scoped_lock lock(mutex_);
    grow_to(members);
  }
  serve(0);
  // Once stopped, the team no longer grows.
  for (std::jthread& thread : threads_) thread.join();
  if (failure_) std::rethrow_exception(failure_);
}

void Team::grow_to(unsigned members) {
  while (!stopped_ && threads_.size() + 1 < std::min(members, size_)) {
    std::jthread thread = spare_thread(
        [this, member = static_cast<unsigned>(threads_.size()) + 1] { serve(member); });
    // Fewer threads do the same work.
    if (!thread.joinable()) return;
    threads_.push_back(std::move(thread));
  }
}

void Team::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

void Team::wake() {
  const std::scoped_lock lock(mutex_);
  ++changes_;
  changed_.notify_all();
}

void Team::serve(unsigned member) {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    const std::uint64_t seen = changes_;
    lock.unlock();
    try {
      const bool worked = step_(member);
      lock.lock();
      if (!worked) help_or_wait(member, seen, lock);
    } catch (...) {
      if (!lock) lock.lock();
      if (!failure_) failure_ = std::current_exception();
      stopped_ = true;
      changed_.notify_all();
    }
  }
}

void Team::help_or_wait(unsigned member, std::uint64_t seen, std::unique_lock<std::mutex>& lock) {
  const auto found =
      std::ranges::find_if(offers_, [](const Offer* offer) { return offer->places > 0; });
  if (found == offers_.end())
    return changed_.wait(lock, [&] { return stopped_ || changes_ != seen; });
  Offer& offer = **found;
  --offer.places;
  ++offer.working;
  lock.unlock();
  offer.loop(member);
  lock.lock();
  offer.places = 0;
  --offer.working;
  helper_left_.notify_all();
}

void Team::share(unsigned member, unsigned helpers, const std::function<void(unsigned)>& loop) {
  if (helpers == 0 || size_ == 1) return loop(member);
  Offer offer{loop, helpers};
  std::unique_lock lock(mutex_);
  grow_to(first_members_ * (helpers + 1));
  offers_.push_back(&offer);
  ++changes_;
  changed_.notify_all();
  lock.unlock();
  loop(member);
  lock.lock();
  std::erase(offers_, &offer);
  helper_left_.wait(lock, [&] { return offer.working == 0; });
}

}  // namespace grayhound::app
