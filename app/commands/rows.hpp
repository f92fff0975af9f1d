#pragma once

#include <deque>
#include <mutex>

#include "app/commands/batch.hpp"
#include "engine/measure/reading.hpp"
#include "io/report/json.hpp"

// The rows that hist, sum and stats print for each file and each page.
namespace grayhound::app {

/// The columns that lead a row, and say what it is about.
class RowKey {
 public:
  /// For a total.
  RowKey() = default;
  RowKey(const Invocation& context, const Job& job, std::uint64_t page = 0);

  /// Each name, or each cell, is followed by a comma.
  static std::string csv_header(const Invocation& context);
  [[nodiscard]] std::string csv() const;
  [[nodiscard]] io::JsonObject json() const;

 private:
  const std::string* file_ = nullptr;
  std::optional<std::uint64_t> page_;
};

/// Puts the text of pages in order. Thread-safe.
class PageTexts {
 public:
  void set(std::uint64_t page, std::string text);
  /// Uses up the texts.
  std::string join();

 private:
  std::mutex mutex_;
  std::deque<std::string> texts_;
};

using Describe = std::function<std::string(const RowKey&, const Tally&)>;

/// An operation that takes one measure. With --per-page, an outcome's record describes each page.
Operation describing_operation(const Invocation& context, const Measure& measure,
                               const Describe& describe);

/// Standard output, with a header that comes before the first row.
class RowPrinter {
 public:
  /// `columns` are those after the key's, and are left out of JSON.
  RowPrinter(const Invocation& context, std::string_view columns);

  void print(const std::string& rows);

 private:
  Console& console_;
  io::Output output_{"-", {.streams = true}};
  std::string header_;
};

}  // namespace grayhound::app
