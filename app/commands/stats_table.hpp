#pragma once

#include <string>
#include <vector>

#include "app/commands/rows.hpp"

namespace grayhound::app {

/// The figures of stats as CSV or JSON. Thread-safe.
class StatsTable {
 public:
  explicit StatsTable(const Options& options);

  /// The CSV's header, after the columns of a RowKey.
  [[nodiscard]] std::string columns() const;
  /// One row, or one for each channel.
  [[nodiscard]] std::string rows(const RowKey& key, const Tally& tally,
                                 const Selection& selection) const;

 private:
  const Options& options_;
  std::vector<std::string> names_;
};

}  // namespace grayhound::app
