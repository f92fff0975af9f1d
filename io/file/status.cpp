#include "io/file/status.hpp"

#include <sys/stat.h>

namespace grayhound::io {
namespace {

FileStatus translate(const struct stat& status) {
  using Kind = FileStatus::Kind;
  const Kind other = S_ISDIR(status.st_mode) ? Kind::folder : Kind::other;
  return {S_ISREG(status.st_mode) ? Kind::file : other,
          {status.st_dev, status.st_ino},
          static_cast<std::uint64_t>(status.st_size),
          status.st_mtim};
}

}  // namespace

FileStatus status_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? translate(status) : FileStatus{};
}

FileStatus status_of(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 ? translate(status) : FileStatus{};
}

}  // namespace grayhound::io
