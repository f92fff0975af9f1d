#pragma once

#include <string>
#include <vector>

#include "app/options.hpp"

namespace grayhound::app {

/// Notes on an input that is about to be read as raw elements. Throws FileError where their sum
/// would be meaningless.
std::vector<std::string> vet_raw_data(const Options& options, io::Input& input);

}  // namespace grayhound::app
