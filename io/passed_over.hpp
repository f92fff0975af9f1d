#pragma once

#include <span>
#include <string>

namespace grayhound::io {

/// Counts the pictures among files that a folder walk passed over, by their extensions:
/// " (not read: 3 camera raw files, 1 video)". Empty if there is none.
std::string unread_pictures(std::span<const std::string> paths);

}  // namespace grayhound::io
