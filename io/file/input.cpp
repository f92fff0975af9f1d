#include "io/file/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace grayhound::io {
namespace {

constexpr std::size_t kReadAhead = std::size_t{16} << 10U;
// Below this, a copy is cheaper than setting up and tearing down a mapping.
constexpr std::uint64_t kLeastMapped = std::uint64_t{1} << 20U;
constexpr int kPipeBytes = 1 << 20;

[[noreturn]] void throw_shrunk() { throw FileError("the file shrank while it was being read"); }

}  // namespace

Input::Input(std::string path)
    : path_(std::move(path)),
      file_(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                         : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  examine();
}

Input::Input(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {
  examine();
}

void Input::examine() {
  struct stat status{};
  if (!file_ || ::fstat(file_.get(), &status) != 0) throw_errno();
  if (S_ISDIR(status.st_mode)) throw FileError("is a folder");
  stream_ = !S_ISREG(status.st_mode) || path_ == "-" || path_ == "/dev/stdin";
  // Files of /proc claim to be empty, and a redirected file may have been read from already.
  regular_ = S_ISREG(status.st_mode) && status.st_size > 0 &&
             (!stream_ || ::lseek(file_.get(), 0, SEEK_CUR) == 0);
  if (regular_) size_ = status.st_size;
  // A larger pipe means fewer switches between its ends. It works as it is, too.
  if (S_ISFIFO(status.st_mode)) static_cast<void>(::fcntl(file_.get(), F_SETPIPE_SZ, kPipeBytes));
}

Input::Input(std::string path, Bytes contents)
    : path_(std::move(path)), size_(contents.size()), whole_(contents) {}

std::size_t Input::fetch(void* to, std::size_t least, std::size_t most, std::uint64_t offset) {
  if (!size_) return file_.read(to, least, most);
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
    if (peek(1).empty()) break;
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
  } else if (file_.read(to, size, size, offset) != size) {
    throw_shrunk();
  }
}

void Input::read_whole_stream() {
  std::array<std::uint8_t, 4 * kReadAhead> piece{};
  while (const std::size_t got = read(piece.data(), piece.size())) {
    append(stream_memory_, {piece.data(), got});
  }
  position_ = 0;
  size_ = stream_memory_.size();
  whole_ = stream_memory_;
}

Bytes Input::contents() {
  if (whole_) return *whole_;
  if (!size_) {
    read_whole_stream();
    return stream_memory_;
  }
  if (mapping() != nullptr) return mapping_->bytes();
  read_at(0, whole_memory_.reserve(*size_), *size_);
  return whole_.emplace(whole_memory_.data<std::uint8_t>(), *size_);
}

const Mapping* Input::mapping() {
  if (!mapping_ && regular_ && size_ && *size_ >= kLeastMapped) {
    mapping_ = Mapping::open(file_.get(), *size_);
  }
  return mapping_.get();
}

void Input::verify() const {
  if (!mapping_) return;
  // A cut within the last page raises no fault: its tail just reads as zeros.
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) throw_errno("cannot read");
  if (static_cast<std::uint64_t>(status.st_size) < size_) throw_shrunk();
  if (mapping_->faulted()) throw FileError("cannot read: the file changed or the disk failed");
}

}  // namespace grayhound::io
