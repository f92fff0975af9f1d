#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace grayhound::engine {

/// Limits the memory that jobs hold at once. First come, first served, so that small jobs
/// cannot starve a large one; one larger than the whole budget runs alone.
///
/// The leases are estimates. They leave out a decompressor's window, which is a few MB unless the
/// file was made with an option such as `zstd --long`, and up to 64 MiB that a compressed tar
/// holds.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t bytes) : total_(bytes), free_(bytes) {}

  [[nodiscard]] std::uint64_t total() const { return total_; }
  /// Call this only while nothing is leased.
  void reset(std::uint64_t bytes) { total_ = free_ = bytes; }

  class Lease {
   public:
    explicit Lease(MemoryBudget& budget) : budget_(budget) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { budget_.give_back(bytes_); }

    /// Waits until `bytes` are free. It first lets go of what it had, or two leases could deadlock.
    void resize(std::uint64_t bytes) {
      budget_.give_back(bytes_);
      bytes_ = std::min(bytes, budget_.total_);
      budget_.take(bytes_);
    }

    /// For a lease that holds nothing. Takes `bytes` only if they are free and nobody waits.
    bool try_take(std::uint64_t bytes) {
      if (bytes == 0) return true;
      const std::scoped_lock lock(budget_.mutex_);
      if (budget_.serving_ != budget_.next_ticket_ || bytes > budget_.free_) return false;
      budget_.free_ -= bytes_ = bytes;
      return true;
    }

   private:
    MemoryBudget& budget_;
    std::uint64_t bytes_ = 0;
  };

 private:
  void take(std::uint64_t bytes) {
    if (bytes == 0) return;
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = next_ticket_++;
    changed_.wait(lock, [&] { return ticket == serving_ && bytes <= free_; });
    free_ -= bytes;
    ++serving_;
    changed_.notify_all();
  }

  void give_back(std::uint64_t bytes) {
    if (bytes == 0) return;
    const std::scoped_lock lock(mutex_);
    free_ += bytes;
    changed_.notify_all();
  }

  std::uint64_t total_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t free_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t serving_ = 0;
};

}  // namespace grayhound::engine
