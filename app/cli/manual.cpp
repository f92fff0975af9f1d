#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "app/cli/option_table.hpp"
#include "grayhound/version.hpp"
#include "io/text.hpp"

// A build tool: prints the man page or a shell's completions.
namespace grayhound::app {
namespace {

/// Puts `replacement` in place of each of `letters`, with {} for the letter.
std::string escaped(std::string_view text, std::string_view letters, std::string_view replacement) {
  std::string result;
  for (const char letter : text) {
    result += letters.find(letter) == std::string_view::npos
                  ? std::string(1, letter)
                  : fmt::format(fmt::runtime(replacement), letter);
  }
  return result;
}

std::string single_quoted(std::string_view text) {
  return fmt::format("'{}'", escaped(text, "'", "'\\''"));
}

std::vector<OptionSpec> options_of(const CommandSpec& command) {
  std::vector<OptionSpec> options;
  std::ranges::copy_if(option_table(), std::back_inserter(options), [&](const OptionSpec& option) {
    return option.belongs_to(command.command);
  });
  return options;
}

std::vector<std::string> spellings_of(const OptionSpec& option) {
  std::vector<std::string> spellings{fmt::format("--{}", option.long_name)};
  if (!option.short_name.empty())
    spellings.insert(spellings.begin(), fmt::format("-{}", option.short_name));
  return spellings;
}

bool takes_file(const OptionSpec& option) {
  return option.value == "FILE" || option.value == "PATH";
}

std::string man_page() {
  const auto roff = [](std::string_view text) { return escaped(text, "-", "\\-"); };
  const auto entry = [&](const OptionSpec& option) {
    return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n",
                       roff(io::joined(spellings_of(option), ", ")),
                       escaped(option.value, "|", "|\\:"), roff(option.help));
  };
  std::string page = fmt::format(
      ".TH GRAYHOUND 1 \"\" \"grayhound {}\"\n.ad l\n.SH NAME\ngrayhound \\- {}\n.SH SYNOPSIS\n"
      "\\fBgrayhound\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] \\fIINPUT\\fR...\n.SH DESCRIPTION\n"
      "Gray pixels, counts and sums are the same bits on every device.\nINPUT: {}.\n",
      GRAYHOUND_VERSION, kSummary, roff(kInputHelp));
  const auto is_common = [](const OptionSpec& option) {
    return option.belongs_to(Command::sum) && option.belongs_to(Command::info);
  };
  for (const CommandSpec& command : command_table()) {
    page += fmt::format(".SS grayhound {}\n{}.\n", command.name, command.summary);
    for (const OptionSpec& option : options_of(command))
      page += is_common(option) ? "" : entry(option);
    page += ".PP\n.nf\n";
    for (const std::string_view example : command.examples)
      page += fmt::format("$ grayhound {}\n", roff(example));
    page += ".fi\n";
  }
  page += ".SH COMMON OPTIONS\n";
  for (const OptionSpec& option : option_table()) page += is_common(option) ? entry(option) : "";
  return page + fmt::format(
                    ".SH ENVIRONMENT\n.TP\n.B GRAYHOUND_DEVICE\nThe default for \\-\\-device.\n"
                    ".TP\n.B NO_COLOR\nTurns colour off.\n.SH EXIT STATUS\n{}\n",
                    kExitCodes);
}

std::string bash_completions() {
  std::string names;
  std::string cases;
  for (const CommandSpec& command : command_table()) {
    names += fmt::format("{} ", command.name);
    std::string words = "--help";
    for (const OptionSpec& option : options_of(command)) {
      for (const std::string& spelling : spellings_of(option)) {
        words += ' ' + spelling;
        if (option.choices().empty()) continue;
        cases += fmt::format("    {}:{}:*) words='{}' ;;\n", command.name, spelling,
                             io::joined(option.choices(), " "));
      }
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command.name, words);
  }
  return fmt::format(R"(_grayhound() {{
  local words=
  case ${{COMP_WORDS[1]}}:$3:$2 in
{}  esac
  [[ $COMP_CWORD == 1 ]] && words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _grayhound grayhound grayhound-mpi
)",
                     cases, names);
}

std::string zsh_completions() {
  std::string commands;
  std::string cases;
  for (const CommandSpec& command : command_table()) {
    commands += ' ' + single_quoted(fmt::format("{}:{}", command.name, command.summary));
    cases += fmt::format("  {}) _arguments -S \\\n", command.name);
    for (const OptionSpec& option : options_of(command)) {
      const std::string action =
          takes_file(option) ? "_files" : fmt::format("({})", io::joined(option.choices(), " "));
      const std::string value =
          option.value.empty() ? ""
                               : fmt::format(":{}:{}", escaped(option.value, ":", "\\:"), action);
      for (const std::string& spelling : spellings_of(option)) {
        cases += fmt::format(
            "    {} \\\n", single_quoted(fmt::format("{}[{}]{}", spelling,
                                                     escaped(option.help, "[]:", "\\{}"), value)));
      }
    }
    cases += "    '--help[Show help]' '*:input:_files' ;;\n";
  }
  return fmt::format(
      "#compdef grayhound grayhound-mpi\nif (( CURRENT == 2 )); then\n  local -a names=({} )\n"
      "  _describe command names\n  return\nfi\nshift words\n(( CURRENT-- ))\ncase $words[1] "
      "in\n{}esac\n",
      commands, cases);
}

std::string fish_completions() {
  std::string script;
  for (const CommandSpec& command : command_table()) {
    script += fmt::format("complete -c grayhound -f -n __fish_use_subcommand -a {} -d {}\n",
                          command.name, single_quoted(command.summary));
    for (const OptionSpec& option : options_of(command)) {
      script += fmt::format("complete -c grayhound -n '__fish_seen_subcommand_from {}' -l {}",
                            command.name, option.long_name);
      if (!option.short_name.empty()) script += fmt::format(" -s {}", option.short_name);
      if (!option.value.empty())
        script += takes_file(option)
                      ? " -r"
                      : fmt::format(" -x -a '{}'", io::joined(option.choices(), " "));
      script += fmt::format(" -d {}\n", single_quoted(option.help));
    }
  }
  return script;
}

}  // namespace
}  // namespace grayhound::app

int main(int argc, char** argv) try {
  using namespace grayhound::app;
  const std::string kind = argc == 2 ? argv[1] : "";
  const auto make = kind == "man"    ? man_page
                    : kind == "bash" ? bash_completions
                    : kind == "zsh"  ? zsh_completions
                    : kind == "fish" ? fish_completions
                                     : nullptr;
  if (make == nullptr) throw std::invalid_argument("give man, bash, zsh or fish");
  return (std::cout << make() << std::flush) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
