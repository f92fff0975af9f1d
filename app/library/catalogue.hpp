#pragma once

#include <optional>
#include <string>

#include "io/source.hpp"

namespace grayhound::app {

/// Whether a folder on this path has the name of a tar or a zip archive.
bool may_be_in_archive(const std::string& path);

/// Finds a file by its path through archives, and gives nothing if it is not plainly there. The
/// latest listings are kept, because a program asks for one member after another, in any order.
/// Thread-safe.
std::optional<io::Source> find_member(const std::string& path);

}  // namespace grayhound::app
