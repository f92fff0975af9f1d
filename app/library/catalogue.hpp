#pragma once

#include <optional>
#include <string>

#include "io/source.hpp"

namespace grayhound::app {

/// Whether a folder on this path has the name of a tar or a zip archive.
bool may_be_in_archive(const std::string& path);

struct FoundMember {
  std::optional<io::Source> source;  ///< It is empty if the member is not plainly there.
  bool is_in_damaged_archive = false;
};

/// Finds a file by its path through archives. The latest listings are kept, because a program asks
/// for one member after another, in any order. Thread-safe.
FoundMember find_member(const std::string& path);

}  // namespace grayhound::app
