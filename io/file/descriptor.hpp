#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace grayhound::io {

/// Throws FileError with errno's text, after `action` if there is one.
[[noreturn]] void throw_errno(const std::string& action = {});

/// Owns a file descriptor. Calls retry when interrupted, and throw FileError when they fail.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  /// Returns at least `least` bytes and at most `most`, unless the file ends first.
  std::size_t read(void* to, std::size_t least, std::size_t most,
                   std::optional<std::uint64_t> offset = {}) const;

 private:
  int fd_;
};

/// Creates a file without a name, which vanishes when it is closed. On failure, errno says why.
Descriptor open_nameless(const std::string& folder, mode_t mode = 0666);

/// What TMPDIR names, or else /tmp.
std::string temporary_folder();

/// Creates a nameless file in the temporary folder. On failure, errno says why.
Descriptor open_temporary_file();

/// The same, but in memory if that folder cannot hold one.
Descriptor open_spool();

void write_fully(int fd, const void* from, std::size_t size,
                 std::optional<std::uint64_t> offset = {});

}  // namespace grayhound::io
