#pragma once

#include <compare>
#include <cstdint>
#include <ctime>
#include <string>

namespace grayhound::io {

/// The same for every link to a file and every spelling of its path.
struct FileId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  auto operator<=>(const FileId&) const = default;
};

struct FileStatus {
  enum class Kind : std::uint8_t { missing, file, folder, other };
  Kind kind = Kind::missing;
  FileId id;
  std::uint64_t size = 0;
  std::timespec modified{};
};

/// Follows links. Whatever cannot be examined is missing: opening it will tell why.
FileStatus status_of(const std::string& path);
FileStatus status_of(int fd);

}  // namespace grayhound::io
