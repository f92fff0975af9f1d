#pragma once

#include <string>
#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io {

/// The files that a list names. One of lines may have any line ending, blank lines, and a byte
/// order mark of UTF-8 or UTF-16.
std::vector<std::string> names_in_list(Bytes list, bool nul_separated);

}  // namespace grayhound::io
