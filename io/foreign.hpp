#pragma once

#include <string_view>

#include "io/bytes.hpp"

namespace grayhound::io {

inline constexpr std::string_view kTextKind = "text";

/// What a file that we do not read plainly is, such as "a zip archive". Empty if nothing says.
std::string_view foreign_kind(Bytes head);

}  // namespace grayhound::io
