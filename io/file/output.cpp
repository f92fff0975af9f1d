#include "io/file/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "io/file/ownership.hpp"
#include "io/file/path.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kPendingBytes = std::size_t{128} << 10U;

}  // namespace

auto Output::naming_failures(const auto& action) {
  try {
    return action();
  } catch (const ContestedError& error) {
    throw ContestedOutput(path_, error.what());
  } catch (const FileError& error) {
    throw OutputError(path_ == "-" ? "standard output" : path_, error.what());
  }
}

Output::Output(std::string path, OutputOptions options)
    : path_(std::move(path)), options_(options) {
  if (options_.memory == nullptr) naming_failures([&] { open(); });
}

void Output::open() {
  struct stat status{};
  if (const auto fd = inherited_descriptor(path_)) {
    stream_ = Descriptor(::fcntl(*fd, F_DUPFD_CLOEXEC, 3));
  } else if (::stat(path_.c_str(), &status) != 0) {
    if (errno != ENOENT) throw_errno("cannot create");
    return open_temporary();
  } else if (S_ISREG(status.st_mode)) {
    // A rename would replace a read-only file, where cp would not.
    if (::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) throw_errno("cannot replace");
    open_temporary();
    pass_on_ownership(path_, status, temporary_, options_.in_place);
    return;
  } else {
    stream_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  }
  if (!stream_) throw_errno("cannot open");
  is_terminal_ = ::isatty(stream_.get()) == 1;
  if (!options_.streams) temporary_ = open_spool();
}

void Output::open_temporary() {
  target_ = follow_links(path_);
  const std::string folder = folder_of(target_);
  // A nameless file vanishes with the process, whatever ends it. /proc is how it gets its name.
  static const bool can_link = ::access("/proc/self/fd", X_OK) == 0;
  if (can_link) temporary_ = open_nameless(folder);
  if (temporary_) return;
  if (options_.make_folders) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) throw FileError("cannot create its folder: " + error.message());
    if (can_link) temporary_ = open_nameless(folder);
  }
  if (!temporary_) temporary_ = part_.emplace(target_).create();
}

void Output::put(const void* data, std::size_t size, std::uint64_t offset) {
  flushed_ = std::max(flushed_, offset + size);
  if (ByteVector* const memory = options_.memory) {
    memory->resize(flushed_);
    std::copy_n(static_cast<const std::uint8_t*>(data), size, memory->data() + offset);
    return;
  }
  naming_failures([&] {
    temporary_ ? write_fully(temporary_.get(), data, size, offset)
               : write_fully(stream_.get(), data, size);
  });
}

void Output::write(const void* data, std::size_t size) {
  if (pending_.size() + size > kPendingBytes) flush();
  if (size >= kPendingBytes / 2 && pending_.empty()) return put(data, size, flushed_);
  append(pending_, {static_cast<const std::uint8_t*>(data), size});
}

void Output::write_at(std::uint64_t offset, const void* data, std::size_t size) {
  if (offset == this->size()) return write(data, size);
  flush();
  put(data, size, offset);
}

Input Output::read_back() {
  flush();
  return naming_failures(
      [&] { return Input(path_, Descriptor(::fcntl(temporary_.get(), F_DUPFD_CLOEXEC, 3))); });
}

void Output::flush() {
  put(pending_.data(), pending_.size(), flushed_);
  pending_.clear();
}

void Output::commit() {
  flush();
  if (options_.memory != nullptr) return;
  naming_failures([&] {
    if (!stream_) return move_into_place();
    pending_.resize(temporary_ ? kPendingBytes : 0);
    for (std::uint64_t sent = 0; temporary_ && sent < flushed_; sent += kPendingBytes) {
      const std::size_t got = temporary_.read(pending_.data(), kPendingBytes, kPendingBytes, sent);
      write_fully(stream_.get(), pending_.data(), got);
    }
  });
}

void Output::move_into_place() {
  if (options_.modified) {
    const std::timespec accessed_and_modified[]{{0, UTIME_OMIT}, *options_.modified};
    if (::futimens(temporary_.get(), accessed_and_modified) != 0)
      throw_errno("cannot set its modification time");
  }
  if (options_.in_place && ::fsync(temporary_.get()) != 0) throw_errno("cannot write");
  if (part_) {
    // Network file systems report a full disk at close. A duplicate's close leaves our lock on.
    if (::close(::dup(temporary_.get())) != 0) throw_errno("cannot write");
  } else {
    if (link_nameless(temporary_, target_)) return;
    if (errno != EEXIST) throw_errno("cannot create");
  }
  if (!options_.replaces && ::access(target_.c_str(), F_OK) == 0)
    throw ContestedError("another process has written this file meanwhile");
  if (!part_) part_.emplace(target_).adopt(temporary_);
  part_->rename_to(target_);
}

}  // namespace grayhound::io
