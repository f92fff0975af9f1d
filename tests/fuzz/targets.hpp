#pragma once

#include <string_view>

#include "io/bytes.hpp"

namespace grayhound::test {

/// Gives `data` to one parser. A FileError is the right answer to bad data, so it returns then;
/// anything else that it throws is a fault.
void fuzz(std::string_view target, io::Bytes data);

}  // namespace grayhound::test
