#include "engine/run/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "engine/run/control_group.hpp"

namespace grayhound::engine {
namespace {

std::uint64_t resource_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

unsigned usable_cores(unsigned processes) {
  // Asked for each large array, and it takes several files to answer.
  static const auto all = std::min<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN), group_cores());
  std::uint64_t cores = all / processes;
  if (cpu_set_t allowed; ::sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = std::min<std::uint64_t>(cores, CPU_COUNT(&allowed));
  }
  return static_cast<unsigned>(std::max<std::uint64_t>(cores, 1));
}

std::uint64_t usable_memory() {
  // Asked for each large array, and it takes a dozen files to answer.
  static const std::uint64_t bytes =
      std::min({static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE),
                group_memory(), resource_limit(RLIMIT_AS)});
  return bytes;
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

}  // namespace grayhound::engine
