#include "engine/run/control_group.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/support/catch.hpp"

namespace grayhound::engine {
namespace {

namespace fs = std::filesystem;

/// The cores and the memory that a machine with these files allows.
std::pair<std::uint64_t, std::uint64_t> limits_with(
    const std::string& groups, std::initializer_list<std::pair<const char*, const char*>> files) {
  const fs::path root = fs::temp_directory_path() / ("grayhound-" + std::to_string(::getpid()));
  const auto put = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  put(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) put(root / "sys/fs/cgroup" / name, text);
  const std::pair limits{group_cores(root), group_memory(root)};
  fs::remove_all(root);
  return limits;
}

TEST_CASE("the least limit of a control group and its parents counts", "[units]") {
  CHECK(limits_with("0::/job/step", {{"job/cpu.max", "250000 100000"},
                                     {"job/step/cpu.max", "max 100000"},
                                     {"job/memory.max", "9000"},
                                     {"job/step/memory.max", "4096"}}) == std::pair{3UL, 4096UL});
  // Version 1, as a container sees it: its own group is mounted at the top.
  CHECK(limits_with("5:cpuset:/\n4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a\n0::/",
                    {{"cpu/cpu.cfs_quota_us", "200000"},
                     {"cpu/cpu.cfs_period_us", "100000"},
                     {"memory/docker/a:b/memory.limit_in_bytes", "8192"}}) ==
        std::pair{2UL, 8192UL});
  CHECK(limits_with("2:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"},
                                {"cpu/cpu.cfs_period_us", "100000"}}) == std::pair{~0UL, ~0UL});
}

}  // namespace
}  // namespace grayhound::engine
