#include "engine/run/control_group.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <vector>

#include "core/number.hpp"
#include "core/portable.hpp"

namespace grayhound::engine {
namespace {

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

std::vector<std::string> split(std::istream&& text, char separator) {
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<std::string> split(const std::string& text, char separator) {
  return split(std::istringstream(text), separator);
}

/// The first line. Empty if it cannot be read.
std::string small_file(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// The folders of our group and those above it, each with a final slash. Version 1 has a tree for
/// each controller; version 2 has one, and names none.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  for (const std::string& line : split(std::ifstream(root + "/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    if (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    const std::string path = line.substr(fields[0].size() + fields[1].size() + 2);
    std::string folder = root + "/sys/fs/cgroup/" + (fields[1].empty() ? "" : controller) + '/';
    folders.push_back(folder);
    for (const std::string& name : split(path, '/')) {
      if (!name.empty()) folders.push_back(folder.append(name).append("/"));
    }
  }
  return folders;
}

/// "max" and -1 say that there is none.
std::uint64_t limit_in(const std::string& text) {
  return parse_number<std::uint64_t>(text).value_or(kUnlimited);
}

}  // namespace

std::uint64_t group_cores(const std::string& root) {
  std::uint64_t least = kUnlimited;
  for (const std::string& folder : group_folders(root, "cpu")) {
    std::vector<std::string> quota = split(small_file(folder + "cpu.max"), ' ');
    if (quota.size() != 2)
      quota = {small_file(folder + "cpu.cfs_quota_us"), small_file(folder + "cpu.cfs_period_us")};
    const std::uint64_t time = limit_in(quota[0]), period = limit_in(quota[1]);
    if (time != kUnlimited && period > 0) least = std::min(least, divide_up(time, period));
  }
  return least;
}

std::uint64_t group_memory(const std::string& root) {
  std::uint64_t least = kUnlimited;
  for (const std::string& folder : group_folders(root, "memory")) {
    for (const char* const name : {"memory.max", "memory.limit_in_bytes"})
      least = std::min(least, limit_in(small_file(folder + name)));
  }
  return least;
}

}  // namespace grayhound::engine
