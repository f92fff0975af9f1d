#pragma once

#include <sys/stat.h>

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/bytes.hpp"

// Where the names of inputs come from: folders and lists.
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
};

/// Follows links. Whatever cannot be examined is missing: opening it will tell why.
FileStatus status_of(const std::string& path);
FileStatus status_of(int fd);

struct FolderVisitor {
  /// For all that is no folder. `path` begins with the root.
  std::function<void(const std::string& path, const FileStatus&)> on_file;
  std::function<void(const std::string& path, const std::string& cause)> on_error;
  /// A folder not to enter.
  std::optional<FileId> excluded;
};

/// Recursive, in the byte order of names, without hidden entries, and not around link loops.
void walk_folder(const std::string& root, const FolderVisitor& visitor);

/// Splits a list of names. One of lines may have any line ending, blank lines, and a byte order
/// mark of UTF-8 or UTF-16.
std::vector<std::string> split_names(Bytes list, bool nul_separated);

/// The file that a line of a list names: the line itself, if there is such a file. Otherwise
/// Windows or a spreadsheet may have written it, with quotes, padding, empty cells, backslashes or
/// code page 1252. Empty for a line with no name in it.
std::string resolve_listed_name(const std::string& line);

/// In lower case, without the dot. Empty if there is none.
std::string extension_of(const std::string& path);

std::string join_path(const std::string& folder, const std::string& name);

}  // namespace grayhound::io
