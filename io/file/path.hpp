#pragma once

#include <optional>
#include <string>

namespace grayhound::io {

/// "." for a bare name.
std::string folder_of(const std::string& path);

/// What follows the last slash.
std::string file_name_of(const std::string& path);

/// In lower case, without the dot. Empty if there is none.
std::string extension_of(const std::string& path);

std::string join_path(const std::string& folder, const std::string& name);

/// Where a chain of symbolic links ends, whether or not a file is there.
std::string follow_links(std::string path);

/// 1 or 2 for "-", "/dev/stdout" and the like. Those are written through the descriptor that the
/// shell opened, which may append to a file.
std::optional<int> inherited_descriptor(const std::string& path);

}  // namespace grayhound::io
