#pragma once

#include <span>
#include <string>
#include <variant>

#include "app/options.hpp"

namespace grayhound::app {

/// The options to run with, or the text that --help or --version asks for. Throws UsageError.
std::variant<Options, std::string> parse_command_line(std::span<char* const> arguments);

/// Applies defaults that depend on the command, and refuses options that contradict each other.
void complete_options(Options& options);

/// Does the part of that which concerns neither the list of inputs nor the outputs.
void complete_request(Options& options);

}  // namespace grayhound::app
