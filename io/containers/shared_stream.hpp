#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "io/file/input.hpp"

namespace grayhound::io {

/// Lets many threads read parts of a stream, such as a compressed tar, while it is decoded once.
///
/// A cursor decodes the stream in segments, and the latest segments stay in memory, so the threads
/// need only ask in roughly the stream's order. Whoever needs a segment that lies ahead moves the
/// nearest cursor. A segment that lies behind every cursor costs a new one, from the start.
class SharedStream : public std::enable_shared_from_this<SharedStream> {
 public:
  /// A part that begins no further than this before the latest one is still in memory.
  static constexpr std::uint64_t kReachBytes = std::uint64_t{12} << 20U;

  /// `open` gives the stream from its start.
  explicit SharedStream(std::function<Input()> open) : open_(std::move(open)) {}
  SharedStream(const SharedStream&) = delete;
  SharedStream& operator=(const SharedStream&) = delete;
  ~SharedStream();

  /// The result is a stream too. Thread-safe.
  std::unique_ptr<ByteSource> part(Extent extent);

 private:
  using Clock = std::chrono::steady_clock;
  class Reader;
  struct Segment;
  struct RecentSegments;

  struct Cursor {
    std::optional<Input> input;
    std::uint64_t next = 0;  ///< The number of a segment.
    /// Other streams must not push this one out of memory, or taking turns would be quadratic.
    std::shared_ptr<const Segment> last;
    bool is_busy = false;
    /// How long it may still wait for slow readers. It grows with what a new cursor would cost.
    Clock::duration patience = std::chrono::milliseconds(50);
    std::optional<Clock::time_point> waiting_since;
  };

  std::shared_ptr<const Segment> segment(Reader& reader, std::uint64_t number);
  [[nodiscard]] std::shared_ptr<const Segment> in_memory(std::uint64_t number) const;
  std::list<Cursor>::iterator cursor_for(std::uint64_t number);
  /// Returns false if the cursor may move on. Otherwise it has released the lock for a while.
  bool wait_for_readers(Cursor& cursor, std::unique_lock<std::mutex>& lock);
  std::shared_ptr<const Segment> advance(std::list<Cursor>::iterator cursor,
                                         std::unique_lock<std::mutex>& lock);
  void wake_waiting_cursors();

  std::function<Input()> open_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Cursor> cursors_;
  /// The segment that each reader is at, unless the reader is done or has been left behind.
  std::map<const Reader*, std::uint64_t> readers_;
  std::map<std::uint64_t, std::weak_ptr<const Segment>> segments_;
};

}  // namespace grayhound::io
