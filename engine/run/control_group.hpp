#pragma once

#include <cstdint>
#include <string>

// The least limits of this process's control groups, of version 1 or 2, and of those above them.
// No limit is the largest number. `root` holds proc/ and sys/.
namespace grayhound::engine {

std::uint64_t group_cores(const std::string& root = "");
std::uint64_t group_memory(const std::string& root = "");

}  // namespace grayhound::engine
