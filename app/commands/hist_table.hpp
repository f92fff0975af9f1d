#pragma once

#include <mutex>

#include "app/commands/rows.hpp"
#include "io/report/histogram.hpp"

namespace grayhound::app {

/// The counts of hist as CSV or JSON. Thread-safe.
class HistTable {
 public:
  HistTable(const Invocation& context, Binnings& binnings)
      : context_(context), options_(context.options), binnings_(binnings) {}

  /// With the tally's own columns.
  [[nodiscard]] io::Histogram histogram_of(const Tally& tally) const;
  /// The CSV's columns. The first call settles them, with the origin of the first result.
  io::Columns columns(const Origin& first);
  /// Empty for JSON.
  std::string header(const Origin& first);
  std::string rows(const RowKey& key, const Tally& tally);

 private:
  [[nodiscard]] io::Columns foresee_columns(const Origin& first) const;

  const Invocation& context_;
  const Options& options_;
  Binnings& binnings_;
  std::once_flag settled_;
  io::Columns columns_;
};

/// Tells the user of the values that fell in no bin, if any did.
void note_uncounted(const Invocation& context, const io::Histogram& histogram);

}  // namespace grayhound::app
