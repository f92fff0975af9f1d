#include "io/file/path.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/number.hpp"
#include "io/text.hpp"

namespace grayhound::io {

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string extension_of(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  if (dot == std::string::npos || path[dot] == '/') return {};
  return lower_case(path.substr(dot + 1));
}

std::string join_path(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + '/' + name;
}

std::string follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = folder_of(path) / target;
  }
  return path;
}

std::optional<int> inherited_descriptor(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return parse_number<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

}  // namespace grayhound::io
