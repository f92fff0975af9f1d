#include "io/file/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace grayhound::io {
namespace {

constexpr std::size_t kReadAhead = std::size_t{16} << 10U;
constexpr int kPipeBytes = 1 << 20;
// Each thread may hold this much of a stream before it knows what to lease from the memory budget.
constexpr std::uint64_t kMostHeldStream = std::uint64_t{8} << 20U;
// A few megabytes of compressed data could otherwise fill any disk.
constexpr std::uint64_t kMostSpooled = std::uint64_t{8} << 30U;

}  // namespace

Input::Input(std::string path) : path_(std::move(path)) {
  examine(Descriptor(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                  : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)));
}

Input::Input(std::string path, Descriptor file) : path_(std::move(path)) {
  examine(std::move(file));
}

void Input::examine(Descriptor file) {
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno();
  if (S_ISDIR(status.st_mode)) throw FileError("is a folder");
  stream_ = !S_ISREG(status.st_mode) || path_ == "-" || path_ == "/dev/stdin";
  // Files of /proc claim to be empty, and a redirected file may have been read from already.
  const bool regular = S_ISREG(status.st_mode) && status.st_size > 0 &&
                       (!stream_ || ::lseek(file.get(), 0, SEEK_CUR) == 0);
  // A larger pipe means fewer switches between its ends. It works as it is, too.
  if (S_ISFIFO(status.st_mode)) static_cast<void>(::fcntl(file.get(), F_SETPIPE_SZ, kPipeBytes));
  source_ = regular ? file_bytes(std::make_shared<Descriptor>(std::move(file)), 0, status.st_size)
                    : stream_bytes(std::move(file));
  size_ = source_->size();
}

Input::Input(std::string path, Bytes contents) : Input(std::move(path), memory_bytes(contents)) {
  whole_ = contents;
}

Input::Input(std::string path, std::unique_ptr<ByteSource> source, bool is_stream,
             std::shared_ptr<const ArrayHeader> header)
    : path_(std::move(path)),
      source_(std::move(source)),
      header_(std::move(header)),
      stream_(is_stream),
      size_(source_->size()) {}

Input::Input(std::string path, const DecodedPixels& decoded) : Input(std::move(path), Bytes{}) {
  decoded_ = &decoded;
}

std::size_t Input::fetch(void* to, std::size_t least, std::size_t most, std::uint64_t offset) {
  if (!size_) return source_->read(to, least, most);
  most = std::min<std::uint64_t>(most, *size_ - offset);
  read_at(offset, to, most);
  return most;
}

Bytes Input::peek(std::size_t size) {
  if (ahead_.size() < size) {
    const ByteVector kept(ahead_.begin(), ahead_.end());
    const std::size_t room = std::max(size, kReadAhead);
    auto* const memory = ahead_memory_.reserve<std::uint8_t>(room);
    std::ranges::copy(kept, memory);
    ahead_ = {memory, kept.size()};
    ahead_ = {memory, kept.size() + fetch(memory + kept.size(), size - kept.size(),
                                          room - kept.size(), position_ + kept.size())};
  }
  return ahead_.first(std::min(size, ahead_.size()));
}

Bytes Input::peek_some() {
  if (ahead_.empty()) {
    constexpr std::size_t kRoom = 8 * kReadAhead;
    auto* const memory = ahead_memory_.reserve<std::uint8_t>(kRoom);
    ahead_ = {memory, fetch(memory, 1, kRoom, position_)};
  }
  return ahead_;
}

std::size_t Input::read(void* to, std::size_t size) {
  if (size < kReadAhead) peek(size);
  std::size_t done = std::min(size, ahead_.size());
  std::copy_n(ahead_.data(), done, static_cast<std::uint8_t*>(to));
  ahead_ = ahead_.subspan(done);
  if (done < size)
    done += fetch(static_cast<char*>(to) + done, size - done, size - done, position_ + done);
  position_ += done;
  return done;
}

void Input::read_exactly(void* to, std::size_t size) {
  if (read(to, size) != size) throw_truncated();
}

std::uint64_t Input::skip(std::uint64_t size) {
  const std::uint64_t start = position_;
  while (position_ - start < size) {
    const std::uint64_t left = size - (position_ - start);
    if (size_ && ahead_.empty()) {
      position_ += std::min(left, *size_ - position_);
      break;
    }
    if (peek_some().empty()) break;
    const std::size_t step = std::min<std::uint64_t>(left, ahead_.size());
    ahead_ = ahead_.subspan(step);
    position_ += step;
  }
  return position_ - start;
}

void Input::read_at(std::uint64_t offset, void* to, std::size_t size) const {
  if (!size_ || offset > *size_ || size > *size_ - offset) throw_truncated();
  if (whole_) {
    std::copy_n(whole_->data() + offset, size, static_cast<std::uint8_t*>(to));
  } else {
    (spool_ ? spool_ : source_)->read_at(offset, to, size);
  }
}

void Input::make_seekable() {
  if (size_ || copy_stream(kMostSpooled)) return;
  throw FileError(
      "compressed data or a pipe is copied to a temporary file for this, up to a limit of 8 GiB; "
      "save it as a plain file first");
}

/// Returns false if the stream has more than `most` bytes.
bool Input::copy_stream(std::uint64_t most) {
  const std::uint64_t start = position_;
  stream_memory_.resize(start);
  while (position_ < kMostHeldStream && !peek_some().empty()) {
    append(stream_memory_, ahead_);
    skip(ahead_.size());
  }
  if (peek_some().empty()) {
    whole_ = stream_memory_;
  } else if (!spool_stream(most)) {
    return false;
  }
  size_ = std::exchange(position_, start);
  return true;
}

bool Input::spool_stream(std::uint64_t most) {
  const auto file = std::make_shared<Descriptor>(open_spool());
  const auto put = [&](Bytes bytes, std::uint64_t offset) {
    try {
      write_fully(file->get(), bytes.data(), bytes.size(), offset);
    } catch (const FileError& error) {
      throw FileError(std::string("its temporary copy in TMPDIR failed: ") + error.what());
    }
  };
  put(std::exchange(stream_memory_, {}), 0);
  for (Bytes next = peek_some(); !next.empty(); next = peek_some()) {
    if (position_ + next.size() > most) return false;
    // Zeros stay holes in the file, so that they take no room on the disk.
    if (next[0] != 0 || std::memcmp(next.data(), next.subspan(1).data(), next.size() - 1) != 0)
      put(next, position_);
    skip(next.size());
  }
  if (::ftruncate(file->get(), static_cast<off_t>(position_)) != 0)
    throw_errno("its temporary copy in TMPDIR failed");
  spool_ = file_bytes(file, 0, position_);
  return true;
}

Bytes Input::contents() {
  // A plain pipe is no larger than what its sender had, but compressed data can be of any size.
  if (!source_->size() && (!stream_ || source_->decompresses())) {
    const std::uint64_t most = std::clamp(most_unpacked_, kMostHeldStream, kMostSpooled);
    if (size_ ? *size_ > most : !copy_stream(most)) {
      throw FileError(fmt::format(
          "it must be held whole, and unpacks to more than the limit of {} MiB; decompress it "
          "first, or give a --memory of three times its size",
          most >> 20U));
    }
  }
  make_seekable();
  if (whole_) return *whole_;
  if (const Mapping* const mapped = mapping()) return mapped->bytes();
  const std::uint64_t size = size_.value_or(0);
  read_at(0, whole_memory_.reserve(size), size);
  return whole_.emplace(whole_memory_.data<std::uint8_t>(), size);
}

void Input::verify() const {
  source_->verify();
  if (spool_) spool_->verify();
}

void Input::finish() {
  if (!std::exchange(finished_, true)) source_->check_whole();
  verify();
}

}  // namespace grayhound::io
