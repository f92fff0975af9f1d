#pragma once

#include <optional>

#include "app/commands/hist_table.hpp"

namespace grayhound::app {

/// The outputs of hist. They are opened first, so that a bad path fails before the work.
class HistReport {
 public:
  explicit HistReport(const Invocation& context);

  /// For --per-file and --per-page.
  void add_file(HistTable& table, const Job& job, const Outcome& outcome);
  void finish(HistTable& table, const Totals& totals);

 private:
  void write_rows(HistTable& table, const Origin& origin, const std::string& rows);
  void write_plot(const Totals& totals, const io::Histogram& histogram, io::Output& output) const;

  const Invocation& context_;
  const Options& options_;
  std::optional<io::Output> table_;
  std::optional<io::Output> plot_;
  bool has_header_ = false;
};

}  // namespace grayhound::app
