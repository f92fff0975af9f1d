#include "io/file/folder_walk.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "core/handle.hpp"
#include "io/file/path.hpp"

namespace grayhound::io {
namespace {

void walk(const std::string& folder, const FolderVisitor& visitor, std::vector<FileId>& ancestors) {
  std::vector<std::string> names = names_in(folder, visitor.takes_hidden);
  if (errno != 0) visitor.on_error(folder, std::generic_category().message(errno));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const std::string path = join_path(folder, name);
    struct stat link{};
    if (visitor.on_link && ::lstat(path.c_str(), &link) == 0 && S_ISLNK(link.st_mode)) {
      visitor.on_link(path);
      continue;
    }
    const FileStatus status = status_of(path);
    // What cannot be examined may be a whole folder. A link that leads nowhere holds nothing.
    if (status.kind == FileStatus::Kind::missing && ::lstat(path.c_str(), &link) != 0 &&
        errno != ENOENT) {
      visitor.on_error(path, std::generic_category().message(errno));
    } else if (status.kind != FileStatus::Kind::folder) {
      visitor.on_file(path, status);
    } else if (status.id != visitor.excluded && std::ranges::count(ancestors, status.id) == 0 &&
               (!visitor.on_folder || visitor.on_folder(path))) {
      ancestors.push_back(status.id);
      walk(path, visitor, ancestors);
      ancestors.pop_back();
    }
  }
}

}  // namespace

std::vector<std::string> names_in(const std::string& folder, bool takes_hidden) {
  std::vector<std::string> names;
  const Handle<DIR*, ::closedir> listing(::opendir(folder.c_str()));
  while (listing) {
    errno = 0;
    const dirent* const entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name[0] != '.' || (takes_hidden && name != "." && name != "..")) names.emplace_back(name);
  }
  return names;
}

void walk_folder(const std::string& root, const FolderVisitor& visitor) {
  std::vector<FileId> ancestors{status_of(root).id};
  walk(root, visitor, ancestors);
}

}  // namespace grayhound::io
