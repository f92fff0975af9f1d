#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/file/status.hpp"

namespace grayhound::io {

struct FolderVisitor {
  /// For all that is no folder. `path` begins with the root.
  std::function<void(const std::string& path, const FileStatus&)> on_file;
  std::function<void(const std::string& path, const std::string& cause)> on_error;
  /// A folder not to enter.
  std::optional<FileId> excluded;
  /// If set, it gets the symbolic links, and none is followed.
  std::function<void(const std::string& path)> on_link;
};

/// Recursive, in the byte order of names, without hidden entries, and not around link loops.
void walk_folder(const std::string& root, const FolderVisitor& visitor);

}  // namespace grayhound::io
