#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/bytes.hpp"

namespace grayhound::io {

struct ListedName {
  std::string name;
  std::uint64_t line = 0;  ///< The first is 1.
};

/// The names in a list, each exactly as it is written. A list of lines may have any line ending,
/// blank lines, and a byte order mark of UTF-8 or UTF-16.
std::vector<ListedName> names_in_list(Bytes list, bool nul_separated);

/// How a spreadsheet or Windows seems to have changed a line that names no file. May be empty.
std::string_view flaw_of_line(const std::string& line);

}  // namespace grayhound::io
