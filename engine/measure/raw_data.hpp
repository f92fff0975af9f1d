#pragma once

#include <string>
#include <vector>

#include "engine/request.hpp"

namespace grayhound::engine {

/// Notes on an input that is about to be read as raw elements. Throws FileError where their sum
/// would be meaningless.
std::vector<std::string> vet_raw_data(const Request& request, io::Input& input);

}  // namespace grayhound::engine
