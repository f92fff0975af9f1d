#pragma once

#include <cstddef>
#include <string>

#include "app/cli/option_table.hpp"

// The texts of --help, wrapped to `columns`. CLI11's own formatter does not wrap before
// version 2.5.
namespace grayhound::app {

std::string general_help(std::size_t columns);
std::string command_help(const CommandSpec& command, std::size_t columns);

}  // namespace grayhound::app
