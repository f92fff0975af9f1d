#include "app/run/machine.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <string>

#include "core/portable.hpp"
#include "io/file/descriptor.hpp"

namespace grayhound::app {
namespace {

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

/// Empty if it cannot be read.
std::string small_file(const std::string& path) {
  const io::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text{};
  const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

/// The least limit in a file of this process's control group and of those above it. The file holds
/// "max" or a number, which a second number divides.
std::uint64_t group_limit(const std::string& name) {
  const std::string groups = small_file("/proc/self/cgroup");
  const std::size_t start = groups.find("0::/");
  if (start == std::string::npos) return kUnlimited;
  std::uint64_t least = kUnlimited;
  for (std::string group = groups.substr(start + 3, groups.find('\n', start) - start - 3);;
       group.resize(group.rfind('/'))) {
    const std::string text =
        small_file(std::string("/sys/fs/cgroup").append(group).append("/").append(name));
    char* rest = nullptr;
    if (const std::uint64_t limit = std::strtoull(text.c_str(), &rest, 10); limit > 0) {
      least = std::min(
          least, divide_up<std::uint64_t>(limit, std::max(std::strtoull(rest, nullptr, 10), 1ULL)));
    }
    if (group.size() <= 1) return least;
  }
}

std::uint64_t resource_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : kUnlimited;
}

}  // namespace

unsigned usable_cores(unsigned processes) {
  std::uint64_t cores =
      std::min<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN), group_limit("cpu.max")) / processes;
  if (cpu_set_t allowed; ::sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = std::min<std::uint64_t>(cores, CPU_COUNT(&allowed));
  }
  return static_cast<unsigned>(std::max<std::uint64_t>(cores, 1));
}

std::uint64_t usable_memory() {
  const auto physical =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  return std::min({physical, group_limit("memory.max"), resource_limit(RLIMIT_AS)});
}

unsigned threads_within_limits(unsigned wanted) {
  // A worker has an input, an output and a spare open, and needs a stack and an arena.
  constexpr std::uint64_t kOwnFiles = 8, kFilesEach = 3,
                          kAddressSpaceEach = std::uint64_t{128} << 20U;
  const std::uint64_t by_files =
      (std::max(resource_limit(RLIMIT_NOFILE), kOwnFiles) - kOwnFiles) / kFilesEach;
  return static_cast<unsigned>(std::clamp<std::uint64_t>(
      std::min(by_files, resource_limit(RLIMIT_AS) / kAddressSpaceEach), 1, wanted));
}

}  // namespace grayhound::app
