#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "io/file/output.hpp"

namespace grayhound::app {

/// Standard error, with a status line at its foot. Thread-safe. Text is escaped for a terminal.
class Console {
 public:
  enum class Level : std::uint8_t { error, note, detail };

  void set_most(Level level) { most_ = level; }
  /// A launcher such as mpirun shows us a terminal, wherever it sends the results in the end.
  void set_relayed() { relayed_ = true; }
  [[nodiscard]] bool shows(Level level) const { return level <= most_; }

  /// Prints "grayhound: text".
  void say(Level level, std::string_view text);
  /// Prints "grayhound: file: text".
  void say(Level level, std::string_view file, std::string_view text);
  /// Writes and flushes a result, which may be bound for the same terminal.
  void print(io::Output& output, std::string_view text);
  /// Replaces the status line. Empty removes it.
  void set_status(std::string line);

 private:
  void clear_status();

  Level most_ = Level::note;
  bool relayed_ = false;
  std::mutex mutex_;
  std::string status_;
};

struct Terminal {
  bool present;  ///< And able to move its cursor.
  bool colour;
  int columns;
};

Terminal terminal_at(int fd);

}  // namespace grayhound::app
