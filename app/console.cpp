#include "app/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cstdlib>

#include "io/text.hpp"

namespace grayhound::app {
namespace {

void write_error(std::string_view text) try {
  io::write_fully(STDERR_FILENO, text.data(), text.size());
} catch (const FileError&) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it.
}

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

void Console::clear_status() {
  if (!status_.empty()) write_error("\r\33[K");
}

void Console::say(Level level, std::string_view text) {
  if (!shows(level)) return;
  const std::scoped_lock lock(mutex_);
  clear_status();
  write_error(fmt::format("grayhound: {}\n{}", io::printable(text), status_));
}

void Console::say(Level level, std::string_view file, std::string_view text) {
  say(level, fmt::format("{}: {}", file == "-" ? "standard input" : file, text));
}

void Console::print(io::Output& output, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  static const bool shares_terminal = ::isatty(STDOUT_FILENO) == 1;
  if (shares_terminal) clear_status();
  output.write(output.is_terminal() && !relayed_ ? io::for_terminal(text) : text);
  output.flush();
  if (shares_terminal) write_error(status_);
}

void Console::set_status(std::string line) {
  const std::scoped_lock lock(mutex_);
  if (line.empty() && status_.empty()) return;
  status_ = std::move(line);
  write_error(fmt::format("\r{}\33[K", status_));
}

Terminal terminal_at(int fd) {
  // Read once: the bar's thread comes here while another may be setting a variable.
  static const bool dumb = variable("TERM") == "dumb";
  static const bool colour = variable("NO_COLOR").empty();
  const bool present = ::isatty(fd) == 1 && !dumb;
  winsize size{};
  const bool sized = present && ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return {present, present && colour, sized ? size.ws_col : 80};
}

}  // namespace grayhound::app
