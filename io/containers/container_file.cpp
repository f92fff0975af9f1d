#include "io/containers/container_file.hpp"

#include <fcntl.h>

#include <deque>

namespace grayhound::io {
namespace {

constexpr std::size_t kMostOpen = 4;
constexpr std::size_t kMostIdleCursors = 32;
// A part up to this size is copied out at once, which frees its cursor for the next.
constexpr std::uint64_t kMostCopied = std::uint64_t{4} << 20U;
constexpr std::uint64_t kMostUnpacked = std::uint64_t{2} << 30U;

}  // namespace

/// Gives its cursor back when it is done, unless a read has failed.
class ContainerFile::CursorSlice final : public ByteSource {
 public:
  CursorSlice(std::shared_ptr<ContainerFile> file, std::uint64_t offset, std::uint64_t size)
      : file_(std::move(file)), cursor_(file_->take_cursor(offset)), left_(size) {}

  ~CursorSlice() override {
    const std::scoped_lock lock(file_->mutex_);
    // The room was reserved, so this cannot throw.
    if (!failed_ && file_->idle_cursors_.size() < kMostIdleCursors)
      file_->idle_cursors_.push_back(std::move(cursor_));
  }

  std::size_t read(void* to, std::size_t /*least*/, std::size_t most) override {
    const std::size_t size = std::min<std::uint64_t>(most, left_);
    failed_ = true;
    cursor_->read_exactly(to, size);
    failed_ = false;
    left_ -= size;
    return size;
  }

 private:
  std::shared_ptr<ContainerFile> file_;
  std::unique_ptr<Input> cursor_;
  std::uint64_t left_;
  bool failed_ = false;
};

std::shared_ptr<ContainerFile> ContainerFile::get(const std::string& path) {
  static std::mutex mutex;
  // Never destroyed: at exit, a library may have shut down before its handles could be closed.
  static auto& recent = *new std::deque<std::shared_ptr<ContainerFile>>;
  const FileStatus now = status_of(path);
  const auto version = [](const FileStatus& status) {
    return std::tuple(status.id, status.size, status.modified.tv_sec, status.modified.tv_nsec);
  };
  const std::scoped_lock lock(mutex);
  for (const auto& file : recent) {
    if (version(file->status_) == version(now)) return file;
  }
  recent.push_front(std::make_shared<ContainerFile>(path));
  if (recent.size() > kMostOpen) recent.pop_back();
  return recent.front();
}

ContainerFile::ContainerFile(std::string path)
    : path_(std::move(path)),
      file_(std::make_shared<Descriptor>(::open(path_.c_str(), O_RDONLY | O_CLOEXEC))) {
  if (!*file_) throw_errno();
  status_ = status_of(file_->get());
  compression_ = compression_of_content(stream().peek(16));
  if (compression_) idle_cursors_.reserve(kMostIdleCursors);
}

Input ContainerFile::stream() const {
  Input input(path_, file_bytes(file_, 0, status_.size));
  if (!compression_) return input;
  return {path_, decompress(*compression_, std::move(input))};
}

std::unique_ptr<Input> ContainerFile::take_cursor(std::uint64_t offset) {
  std::unique_lock lock(mutex_);
  const auto distance = [&](const auto& cursor) {
    return cursor->position() <= offset ? offset - cursor->position() : ~std::uint64_t{0};
  };
  std::unique_ptr<Input> cursor;
  const auto nearest = std::ranges::min_element(idle_cursors_, {}, distance);
  if (nearest != idle_cursors_.end() && (*nearest)->position() <= offset) {
    cursor = std::move(*nearest);
    idle_cursors_.erase(nearest);
  } else if (idle_cursors_.size() == kMostIdleCursors) {
    idle_cursors_.erase(idle_cursors_.begin());
  }
  lock.unlock();
  if (!cursor) cursor = std::make_unique<Input>(stream());
  const std::uint64_t gap = offset - cursor->position();
  if (cursor->skip(gap) != gap) throw_truncated();
  return cursor;
}

void ContainerFile::finish(Input& stream) {
  if (const std::scoped_lock lock(mutex_); unpacked_) {
    if (cut_) throw StreamError(*cut_);
    return;
  }
  stream.finish();
}

std::shared_ptr<const ByteVector> ContainerFile::copy_of(std::uint64_t offset, std::uint64_t size) {
  const auto copy = std::make_shared<ByteVector>(size);
  CursorSlice(shared_from_this(), offset, size).read(copy->data(), size, size);
  return copy;
}

std::unique_ptr<ByteSource> ContainerFile::slice(std::uint64_t offset, std::uint64_t size) {
  if (!compression_) return seekable_slice(offset, size);
  if (size > kMostCopied) return std::make_unique<CursorSlice>(shared_from_this(), offset, size);
  const auto copy = copy_of(offset, size);
  return memory_bytes(*copy, copy);
}

ContainerFile::FetchedTargets ContainerFile::fetch(const LinkTargets& targets) {
  std::vector<Extent> in_order = *targets;
  std::ranges::sort(in_order);
  FetchedTargets run{.targets = targets};
  for (const Extent& target : in_order) {
    try {
      run.copies.emplace(target, copy_of(target.begin, target.size));
    } catch (const FileError&) {
      // The earlier targets still count. A link to this or a later one meets the damage by itself.
      break;
    }
  }
  return run;
}

std::unique_ptr<ByteSource> ContainerFile::linked_slice(Extent part, const LinkTargets& targets) {
  if (!compression_) return seekable_slice(part.begin, part.size);
  const std::scoped_lock lock(links_mutex_);
  if (targets != latest_run_.targets && targets != earlier_run_.targets) {
    earlier_run_ = std::exchange(latest_run_, {});
    latest_run_ = fetch(targets);
  }
  const auto& copies = (targets == latest_run_.targets ? latest_run_ : earlier_run_).copies;
  const auto copy = copies.find(part);
  if (copy == copies.end()) return slice(part.begin, part.size);
  return memory_bytes(*copy->second, copy->second);
}

std::shared_ptr<const ByteVector> ContainerFile::unpacked() {
  const std::scoped_lock lock(mutex_);
  if (!compression_ || unpacked_) return unpacked_;
  const auto bytes = std::make_shared<ByteVector>();
  Input input = stream();
  try {
    for (Bytes next = input.peek_some(); !next.empty(); next = input.peek_some()) {
      if (bytes->size() + next.size() > kMostUnpacked)
        throw FileError(
            "a compressed file of this kind is read in memory, up to a limit of 2 GiB; decompress "
            "it first");
      append(*bytes, next);
      input.skip(next.size());
    }
  } catch (const StreamError& error) {
    if (!error.is_cut || bytes->empty()) throw;
    cut_ = error;
  }
  return unpacked_ = bytes;
}

std::unique_ptr<ByteSource> ContainerFile::seekable_slice(std::uint64_t offset,
                                                          std::optional<std::uint64_t> size) {
  const auto bytes = unpacked();
  const std::uint64_t all = bytes ? bytes->size() : status_.size;
  if (offset > all || size > all - offset) throw_truncated();
  const std::uint64_t length = size.value_or(all - offset);
  return bytes ? memory_bytes(Bytes(*bytes).subspan(offset, length), bytes)
               : file_bytes(file_, offset, length);
}

std::shared_ptr<void> ContainerFile::handle(const std::function<std::shared_ptr<void>()>& open) {
  const std::scoped_lock lock(mutex_);
  if (!handle_) handle_ = open();
  return handle_;
}

}  // namespace grayhound::io
