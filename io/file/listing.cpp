#include "io/file/listing.hpp"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/handle.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

FileStatus translate(const struct stat& status) {
  using Kind = FileStatus::Kind;
  const Kind other = S_ISDIR(status.st_mode) ? Kind::folder : Kind::other;
  return {S_ISREG(status.st_mode) ? Kind::file : other,
          {status.st_dev, status.st_ino},
          static_cast<std::uint64_t>(status.st_size)};
}

/// Leaves errno at 0 if it got them all.
std::vector<std::string> visible_names(const std::string& folder) {
  std::vector<std::string> names;
  const Handle<DIR*, ::closedir> listing(::opendir(folder.c_str()));
  while (listing) {
    errno = 0;
    const dirent* const entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

void walk(const std::string& folder, const FolderVisitor& visitor, std::vector<FileId>& ancestors) {
  std::vector<std::string> names = visible_names(folder);
  if (errno != 0) visitor.on_error(folder, std::generic_category().message(errno));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const std::string path = join_path(folder, name);
    const FileStatus status = status_of(path);
    if (status.kind != FileStatus::Kind::folder) {
      visitor.on_file(path, status);
    } else if (status.id != visitor.excluded && std::ranges::count(ancestors, status.id) == 0) {
      ancestors.push_back(status.id);
      walk(path, visitor, ancestors);
      ancestors.pop_back();
    }
  }
}

std::string without_byte_order_mark(Bytes list) {
  if (!has_at(list, 0, "\xff\xfe") && !has_at(list, 0, "\xfe\xff")) {
    return std::string(as_text(list.subspan(has_at(list, 0, "\xef\xbb\xbf") ? 3 : 0)));
  }
  const auto text = to_utf8(as_text(list), "UTF-16");
  if (!text) throw FileError("the list begins as UTF-16, but is not");
  return *text;
}

std::string without_cell_syntax(std::string line) {
  line.erase(line.find_last_not_of(" \t,;\x1a") + 1);
  line.erase(0, line.find_first_not_of(" \t"));
  if (line.size() < 2 || line.front() != '"' || line.back() != '"') return line;
  std::string name;
  for (std::size_t i = 1; i + 1 < line.size(); ++i) {
    name += line[i];
    if (line[i] == '"' && line[i + 1] == '"') ++i;
  }
  return name;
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

void walk_folder(const std::string& root, const FolderVisitor& visitor) {
  std::vector<FileId> ancestors{status_of(root).id};
  walk(root, visitor, ancestors);
}

std::vector<std::string> split_names(Bytes list, bool nul_separated) {
  const std::string text =
      nul_separated ? std::string(as_text(list)) : without_byte_order_mark(list);
  if (!nul_separated && text.find('\0') != std::string::npos) {
    throw FileError("the list holds NUL bytes; add -0 if they separate the names");
  }
  const std::string separators = nul_separated ? std::string(1, '\0') : "\r\n";
  std::vector<std::string> names;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) names.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

std::string resolve_listed_name(const std::string& line) {
  const auto exists = [](const std::string& path) {
    return status_of(path).kind != FileStatus::Kind::missing;
  };
  if (exists(line)) return line;
  std::string name = without_cell_syntax(line);
  if (name.empty() || exists(name)) return name;
  std::ranges::replace(name, '\\', '/');
  if (!exists(name)) name = to_utf8(name, "CP1252").value_or(line);
  return exists(name) ? name : line;
}

std::string extension_of(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  if (dot == std::string::npos || path[dot] == '/') return {};
  return lower_case(path.substr(dot + 1));
}

std::string join_path(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + '/' + name;
}

}  // namespace grayhound::io
