#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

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
  /// If set, it gets each folder below the root, and says whether to enter it.
  std::function<bool(const std::string& path)> on_folder;
  bool takes_hidden = false;
};

/// The names in a folder, in no order. It leaves errno at 0 if it got them all.
std::vector<std::string> names_in(const std::string& folder, bool takes_hidden = false);

/// Recursive, in the byte order of names, and not around link loops.
void walk_folder(const std::string& root, const FolderVisitor& visitor);

}  // namespace grayhound::io
