#include "app/cli/help.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace grayhound::app {
namespace {

constexpr std::size_t kFewestColumns = 30;
/// A list's texts stand beside their terms only if they get at least this many columns there.
constexpr std::size_t kNarrowestText = 36;
constexpr std::size_t kCommandIndent = 13;
constexpr std::size_t kOptionIndent = 26;
constexpr std::size_t kStackedIndent = 6;

class HelpPage {
 public:
  explicit HelpPage(std::size_t columns) : columns_(std::max(columns, kFewestColumns)) {}

  [[nodiscard]] std::string text() const { return text_; }

  void paragraph(std::string_view words) {
    if (!text_.empty()) text_ += '\n';
    finish_line(words, 0);
  }

  void heading(std::string_view title) { paragraph(fmt::format("{}:", title)); }

  /// The words begin in the column `indent`, and on the next line if the term reaches that far.
  void entry(std::string_view term, std::string_view words, std::size_t indent) {
    if (columns_ < indent + kNarrowestText) indent = kStackedIndent;
    text_ += "  ";
    append(term, kStackedIndent);
    if (column() + 2 > indent) text_ += '\n';
    text_.append(indent - column(), ' ');
    finish_line(words, indent);
  }

  /// An example is never broken, so that it can be copied into a shell.
  void example(std::string_view arguments) { text_ += fmt::format("  grayhound {}\n", arguments); }

 private:
  [[nodiscard]] std::size_t column() const { return text_.size() - (text_.rfind('\n') + 1); }

  /// Lines break at spaces, and after the bars in a list of choices.
  void append(std::string_view words, std::size_t indent) {
    while (!words.empty()) {
      const std::size_t last = std::min(words.find_first_of(" |"), words.size() - 1);
      const std::string_view piece = words.substr(0, last + 1);
      words.remove_prefix(piece.size());
      const std::size_t width = piece.size() - (piece.ends_with(' ') ? 1 : 0);
      if (column() > indent && column() + width > columns_) {
        if (text_.ends_with(' ')) text_.pop_back();
        text_ += '\n' + std::string(indent, ' ');
      }
      text_ += piece;
    }
  }

  void finish_line(std::string_view words, std::size_t indent) {
    append(words, indent);
    text_ += '\n';
  }

  std::size_t columns_;
  std::string text_;
};

std::string term_of(const OptionSpec& option) {
  std::string term = fmt::format("--{}", option.long_name);
  if (!option.short_name.empty()) term = fmt::format("-{}, {}", option.short_name, term);
  return option.value.empty() ? term : fmt::format("{} {}", term, option.value);
}

/// The groups come in the order in which the table first names them for this command.
void list_options(HelpPage& page, Command command) {
  std::vector<std::string_view> groups;
  for (const OptionSpec& option : option_table()) {
    if (option.belongs_to(command) && std::ranges::count(groups, option.group) == 0)
      groups.push_back(option.group);
  }
  for (const std::string_view group : groups) {
    page.heading(group);
    for (const OptionSpec& option : option_table()) {
      if (option.belongs_to(command) && option.group == group)
        page.entry(term_of(option), option.help, kOptionIndent);
    }
  }
  page.entry("-h, --help", "Print this help", kOptionIndent);
}

}  // namespace

std::string general_help(std::size_t columns) {
  HelpPage page(columns);
  page.paragraph(fmt::format("grayhound: {}", kSummary));
  page.paragraph("Usage: grayhound COMMAND [OPTION...] INPUT...");
  page.heading("Commands");
  for (const CommandSpec& command : command_table())
    page.entry(command.name, command.summary, kCommandIndent);
  page.heading("Examples");
  for (const CommandSpec& command : command_table()) page.example(command.examples.front());
  page.paragraph(
      "'grayhound COMMAND --help' lists a command's options, and 'grayhound --version' prints the "
      "version.");
  page.paragraph(fmt::format("Exit codes: {}", kExitCodes));
  return page.text();
}

std::string command_help(const CommandSpec& command, std::size_t columns) {
  const bool has_inputs = command.command != Command::devices;
  HelpPage page(columns);
  page.paragraph(command.summary);
  page.paragraph(fmt::format("Usage: grayhound {} [OPTION...]{}", command.name,
                             has_inputs ? " INPUT..." : ""));
  if (has_inputs) page.paragraph(fmt::format("INPUT: {}.", kInputHelp));
  page.heading("Examples");
  for (const std::string_view example : command.examples) page.example(example);
  list_options(page, command.command);
  page.paragraph(fmt::format("Exit codes: {}", kExitCodes));
  return page.text();
}

}  // namespace grayhound::app
