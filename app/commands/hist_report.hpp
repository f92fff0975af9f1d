#pragma once

#include <optional>

#include "app/run/batch.hpp"
#include "io/report/histogram.hpp"

namespace grayhound::app {

/// The outputs of hist. They are opened first, so that a bad path fails before the work.
class HistReport {
 public:
  explicit HistReport(const Context& context);

  /// For --per-file.
  void add_file(const Job& job, const Outcome& outcome);
  void finish(const Totals& totals);

 private:
  [[nodiscard]] io::HistogramView view(const Tally& tally) const;
  [[nodiscard]] io::Columns foresee_columns(const Tally& first) const;
  void write_table(const std::string& text);
  void write_plot(const Totals& totals, const io::HistogramView& histogram,
                  io::Output& output) const;

  const Context& context_;
  const Options& options_;
  std::optional<io::Output> table_;
  std::optional<io::Output> plot_;
  /// Settled by the first row of a per-file CSV.
  std::optional<io::Columns> columns_;
};

}  // namespace grayhound::app
