#include "io/containers/shared_stream.hpp"

#include <array>
#include <deque>
#include <exception>

namespace grayhound::io {
namespace {

constexpr std::size_t kSegmentBytes = std::size_t{256} << 10U;
constexpr std::size_t kMostRecentSegments = 128;
constexpr std::size_t kMostCursors = 32;

/// The memory of segments is used again, because each thread's heap would keep its own 32 MiB.
class SpareSegments {
 public:
  static SpareSegments& get() {
    // It is never destroyed, because containers stay open until the exit.
    static auto& spare = *new SpareSegments;
    return spare;
  }

  Buffer take() {
    const std::scoped_lock lock(mutex_);
    return count_ > 0 ? std::exchange(buffers_[--count_], {}) : Buffer();
  }

  void give_back(Buffer buffer) {
    const std::scoped_lock lock(mutex_);
    if (count_ < buffers_.size()) buffers_[count_++] = std::move(buffer);
  }

 private:
  std::mutex mutex_;
  std::array<Buffer, kMostRecentSegments> buffers_;
  std::size_t count_ = 0;
};

}  // namespace

struct SharedStream::Segment {
  Segment() = default;
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() { SpareSegments::get().give_back(std::move(bytes)); }

  /// A segment is short at the stream's end, and where the stream fails.
  [[noreturn]] void throw_cause_of_end() const {
    if (failure) std::rethrow_exception(failure);
    throw_truncated();
  }

  Buffer bytes = SpareSegments::get().take();
  std::size_t size = 0;
  std::exception_ptr failure;
};

/// Keeps the latest segments of all streams alive, so that many streams need no more memory than
/// one.
struct SharedStream::RecentSegments {
  static RecentSegments& get() {
    // It is never destroyed, because containers that stay open until the exit still refer to it.
    static auto& recent = *new RecentSegments;
    return recent;
  }

  void add(const SharedStream* owner, std::shared_ptr<const Segment> segment) {
    const std::scoped_lock lock(mutex);
    segments.emplace_back(owner, std::move(segment));
    if (segments.size() > kMostRecentSegments) segments.pop_front();
  }

  void drop(const SharedStream* owner) {
    const std::scoped_lock lock(mutex);
    std::erase_if(segments, [&](const auto& entry) { return entry.first == owner; });
  }

  std::mutex mutex;
  std::deque<std::pair<const SharedStream*, std::shared_ptr<const Segment>>> segments;
};

class SharedStream::Reader final : public ByteSource {
 public:
  Reader(std::shared_ptr<SharedStream> stream, Extent extent)
      : stream_(std::move(stream)), position_(extent.begin), end_(extent.begin + extent.size) {}

  ~Reader() override {
    const std::scoped_lock lock(stream_->mutex_);
    if (stream_->readers_.erase(this) > 0) stream_->wake_waiting_cursors();
  }

  [[nodiscard]] bool ends_in(std::uint64_t segment) const {
    return (end_ - 1) / kSegmentBytes == segment;
  }

  std::size_t read(void* to, std::size_t least, std::size_t most) override {
    std::size_t done = 0;
    while (done < least && position_ < end_) {
      const std::size_t within = position_ % kSegmentBytes;
      if (!segment_) segment_ = stream_->segment(*this, position_ / kSegmentBytes);
      if (within >= segment_->size) segment_->throw_cause_of_end();
      const std::size_t size = std::min({most - done, segment_->size - within, end_ - position_});
      std::copy_n(segment_->bytes.data<std::uint8_t>() + within, size,
                  static_cast<std::uint8_t*>(to) + done);
      done += size;
      position_ += size;
      if (within + size == kSegmentBytes) segment_.reset();
    }
    return done;
  }

 private:
  std::shared_ptr<SharedStream> stream_;
  std::uint64_t position_, end_;
  std::shared_ptr<const Segment> segment_;
};

SharedStream::~SharedStream() { RecentSegments::get().drop(this); }

std::unique_ptr<ByteSource> SharedStream::part(Extent extent) {
  return std::make_unique<Reader>(shared_from_this(), extent);
}

std::shared_ptr<const SharedStream::Segment> SharedStream::segment(Reader& reader,
                                                                   std::uint64_t number) {
  std::unique_lock lock(mutex_);
  readers_[&reader] = number;
  wake_waiting_cursors();
  auto found = in_memory(number);
  for (; !found; found = in_memory(number)) {
    const auto cursor = cursor_for(number);
    if (cursor->is_busy) {
      changed_.wait(lock);
    } else if (!wait_for_readers(*cursor, lock)) {
      const bool is_before = cursor->next < number;
      found = advance(cursor, lock);
      if (!is_before) break;
      if (found->size < kSegmentBytes) found->throw_cause_of_end();
    }
  }
  if (reader.ends_in(number)) readers_.erase(&reader);
  return found;
}

std::shared_ptr<const SharedStream::Segment> SharedStream::in_memory(std::uint64_t number) const {
  const auto found = segments_.find(number);
  return found != segments_.end() ? found->second.lock() : nullptr;
}

std::list<SharedStream::Cursor>::iterator SharedStream::cursor_for(std::uint64_t number) {
  const auto nearest = std::ranges::min_element(cursors_, {}, [&](const Cursor& cursor) {
    return cursor.next <= number ? number - cursor.next : ~std::uint64_t{0};
  });
  if (nearest != cursors_.end() && nearest->next <= number) return nearest;
  if (cursors_.size() >= kMostCursors) {
    const auto idle = std::ranges::find(cursors_, false, &Cursor::is_busy);
    if (idle != cursors_.end()) cursors_.erase(idle);
  }
  return cursors_.emplace(cursors_.end());
}

bool SharedStream::wait_for_readers(Cursor& cursor, std::unique_lock<std::mutex>& lock) {
  const auto lags = [&](const auto& reader) {
    return reader.second + kReachBytes / kSegmentBytes < cursor.next && in_memory(reader.second);
  };
  const Clock::time_point now = Clock::now();
  cursor.patience -= std::min(cursor.patience, now - cursor.waiting_since.value_or(now));
  cursor.waiting_since.reset();
  // A reader may be waiting for the very thread that waits here, so the wait must have an end.
  if (cursor.patience == Clock::duration::zero()) std::erase_if(readers_, lags);
  if (std::ranges::none_of(readers_, lags)) return false;
  cursor.waiting_since = now;
  changed_.wait_until(lock, now + cursor.patience);
  return true;
}

void SharedStream::wake_waiting_cursors() {
  const auto waits = [](const Cursor& cursor) { return cursor.waiting_since.has_value(); };
  if (std::ranges::any_of(cursors_, waits)) changed_.notify_all();
}

std::shared_ptr<const SharedStream::Segment> SharedStream::advance(
    std::list<Cursor>::iterator cursor, std::unique_lock<std::mutex>& lock) {
  const auto segment = std::make_shared<Segment>();
  auto* const bytes = segment->bytes.reserve<std::uint8_t>(kSegmentBytes);
  const Clock::time_point start = Clock::now();
  cursor->is_busy = true;
  lock.unlock();
  try {
    Input& input = cursor->input ? *cursor->input : cursor->input.emplace(open_());
    // The bytes are taken as they come, because those before a cut must not be lost.
    while (segment->size < kSegmentBytes && !input.peek_some().empty()) {
      const Bytes next = input.peek_some();
      const std::size_t size = std::min(next.size(), kSegmentBytes - segment->size);
      std::copy_n(next.data(), size, bytes + segment->size);
      segment->size += input.skip(size);
    }
  } catch (...) {
    segment->failure = std::current_exception();
  }
  lock.lock();
  changed_.notify_all();
  const std::uint64_t number = cursor->next++;
  cursor->is_busy = false;
  cursor->last = segment;
  cursor->patience += 2 * (Clock::now() - start);
  if (segment->size < kSegmentBytes) cursors_.erase(cursor);
  if (segments_.size() > 4 * kMostRecentSegments)
    std::erase_if(segments_, [](const auto& entry) { return entry.second.expired(); });
  segments_[number] = segment;
  RecentSegments::get().add(this, segment);
  return segment;
}

}  // namespace grayhound::io
