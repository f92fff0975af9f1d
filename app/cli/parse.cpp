#include "app/cli/parse.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "app/cli/help.hpp"
#include "app/cli/option_table.hpp"
#include "app/console.hpp"
#include "gpu/gpu.hpp"
#include "grayhound/version.hpp"

namespace grayhound::app {
namespace {

// CLI11 gives a meaning to "[a,b]", "{}", "++" and the empty string, and names must be literal. No
// real argument holds a NUL, so one in front hides an argument from CLI11.
constexpr char kShield = '\0';

std::vector<std::string> shielded_and_reversed(std::span<char* const> arguments) {
  std::vector<std::string> result;
  bool only_names = false;
  for (const std::string argument : arguments) {
    if (argument == "--" && !std::exchange(only_names, true)) continue;
    const bool shield = only_names || argument.empty() || argument.find_first_of("[{+") == 0;
    result.push_back(shield ? kShield + argument : argument);
  }
  std::ranges::reverse(result);
  return result;
}

std::string unshielded(const std::string& argument) {
  return argument.substr(argument.starts_with(kShield) ? 1 : 0);
}

void add_option(CLI::App& parser, const OptionSpec& spec, Options& options) {
  const std::string names =
      fmt::format("{}{}{}--{}", spec.short_name.empty() ? "" : "-", spec.short_name,
                  spec.short_name.empty() ? "" : ",", spec.long_name);
  const auto apply = [&](const std::string& value) {
    try {
      spec.apply(options, unshielded(value));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--{} {}: {}", spec.long_name, unshielded(value), error.what()));
    }
  };
  CLI::Option* const option = spec.value.empty()
                                  ? parser.add_flag_callback(names, [apply] { apply({}); })
                                  : parser.add_option_function<std::string>(names, apply)
                                        ->type_name(std::string(spec.value));
  option->take_last()->trigger_on_parse(spec.repeats);
}

std::string help_of(const CLI::App& root) {
  const auto columns = static_cast<std::size_t>(terminal_at(STDOUT_FILENO).columns);
  for (const CommandSpec& command : command_table()) {
    if (root.got_subcommand(std::string(command.name))) return command_help(command, columns);
  }
  return general_help(columns);
}

void add_command(CLI::App& root, const CommandSpec& command, std::span<char* const> arguments,
                 Options& options) {
  CLI::App& parser = *root.add_subcommand(std::string(command.name));
  parser.callback([&] { options.command = command.command; });
  // Setting up the options of every command would cost a tenth of a short run.
  if (std::ranges::count(arguments, command.name) == 0) return;
  if (command.command != Command::devices) parser.add_option("INPUT", options.inputs);
  for (const OptionSpec& spec : option_table()) {
    if (spec.belongs_to(command.command)) add_option(parser, spec, options);
  }
}

}  // namespace

std::variant<Options, std::string> parse_command_line(std::span<char* const> arguments) {
  Options options;
  CLI::App root("", "grayhound");
  root.set_version_flag("--version", fmt::format("grayhound {}{}", GRAYHOUND_VERSION,
                                                 gpu::is_built() ? "" : " (built without CUDA)"));
  root.require_subcommand(0, 1);
  for (const CommandSpec& command : command_table()) add_command(root, command, arguments, options);
  // What every command takes may also come before it.
  for (const OptionSpec& spec : option_table()) {
    if (spec.belongs_to(Command::devices)) add_option(root, spec, options);
  }

  try {
    root.parse(shielded_and_reversed(arguments));
  } catch (const CLI::CallForHelp&) {
    return help_of(root);
  } catch (const CLI::CallForVersion& version) {
    return std::string(version.what()) + '\n';
  } catch (const CLI::ExtrasError&) {
    const std::vector<std::string> extras = root.remaining(true);
    const std::string first = extras.empty() ? "" : unshielded(extras.front());
    const std::string_view kind = first.starts_with('-')           ? "option"
                                  : root.get_subcommands().empty() ? "command"
                                                                   : "argument";
    throw UsageError(fmt::format("unknown {} '{}'; see grayhound --help", kind, first));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see grayhound --help", error.what()));
  }
  if (root.get_subcommands().empty())
    throw UsageError(
        "give a command: gray, hist, sum, stats, info or devices; see grayhound --help");
  std::ranges::transform(options.inputs, options.inputs.begin(), unshielded);
  complete_options(options);
  return options;
}

}  // namespace grayhound::app
