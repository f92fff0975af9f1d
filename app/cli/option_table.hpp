#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "app/options.hpp"

// The one definition of the command line. The parser, --help, the man page and the shell
// completions are all made from it.
namespace grayhound::app {

struct CommandSpec {
  Command command;
  std::string_view name;
  std::string_view summary;
  std::vector<std::string_view> examples;
};

/// A bit for each Command.
using CommandSet = unsigned;

struct OptionSpec {
  std::string_view short_name;  ///< Without the dash. May be empty.
  std::string_view long_name;
  /// Empty for a flag. "FILE" and "PATH" complete as file names, and "a|b" lists the choices.
  std::string_view value;
  std::string_view group;
  CommandSet commands;
  std::string_view help;
  /// Throws UsageError with what the value should have been.
  void (*apply)(Options&, const std::string& value);
  /// Whether every use counts, and not only the last.
  bool repeats = false;

  [[nodiscard]] bool belongs_to(Command command) const {
    return (commands >> static_cast<unsigned>(command) & 1U) != 0;
  }
  /// Empty unless the value is one of a fixed few.
  [[nodiscard]] std::vector<std::string> choices() const;
};

inline constexpr std::string_view kSummary =
    "grayscale, histograms and exact sums, on the GPU or the CPU";
inline constexpr std::string_view kInputHelp =
    "Files, folders, containers, their members, or - for standard input";
inline constexpr std::string_view kExitCodes =
    "0 all done; 1 an input or output failed; 2 wrong usage; 3 the device failed.";

std::span<const CommandSpec> command_table();
std::span<const OptionSpec> option_table();

}  // namespace grayhound::app
