#include "io/file/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/error.hpp"

namespace grayhound::io {
namespace {

/// Whether a failed call is worth another try. Waits for a pipe that a parent made non-blocking.
bool can_retry(int fd, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted{.fd = fd, .events = event, .revents = 0};
  return ::poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

}  // namespace

void throw_errno(const std::string& action) {
  const std::string cause = std::generic_category().message(errno);
  throw FileError(action.empty() ? cause : action + ": " + cause);
}

std::size_t Descriptor::read(void* to, std::size_t least, std::size_t most,
                             std::optional<std::uint64_t> offset) const {
  std::size_t done = 0;
  while (done < least) {
    char* const next = static_cast<char*>(to) + done;
    const ssize_t got = offset ? ::pread(fd_, next, most - done, static_cast<off_t>(*offset + done))
                               : ::read(fd_, next, most - done);
    if (got == 0) break;
    if (got > 0) {
      done += static_cast<std::size_t>(got);
    } else if (!can_retry(fd_, POLLIN)) {
      throw_errno("cannot read");
    }
  }
  return done;
}

Descriptor open_nameless(const std::string& folder, mode_t mode) {
  return Descriptor(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
}

std::string temporary_folder() {
  const char* const folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Descriptor open_temporary_file() {
  if (Descriptor file = open_nameless(temporary_folder(), 0600)) return file;
  // Some file systems have no nameless files.
  std::string path = temporary_folder() + "/grayhound-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  return file && ::unlink(path.c_str()) == 0 ? std::move(file) : Descriptor();
}

Descriptor open_spool() {
  Descriptor spool = open_temporary_file();
  if (!spool) spool = Descriptor(::memfd_create("grayhound", MFD_CLOEXEC));
  if (!spool) throw_errno("cannot create a temporary file");
  return spool;
}

void write_fully(int fd, const void* from, std::size_t size, std::optional<std::uint64_t> offset) {
  for (std::size_t done = 0; done < size;) {
    const char* const next = static_cast<const char*>(from) + done;
    const ssize_t put = offset ? ::pwrite(fd, next, size - done, static_cast<off_t>(*offset + done))
                               : ::write(fd, next, size - done);
    if (put >= 0) {
      done += static_cast<std::size_t>(put);
    } else if (!can_retry(fd, POLLOUT)) {
      throw_errno("cannot write");
    }
  }
}

}  // namespace grayhound::io
