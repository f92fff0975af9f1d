#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "core/tally.hpp"
#include "engine/request.hpp"

namespace grayhound::engine {

/// The options' bins for each type, made when first needed. Thread-safe.
class Binnings {
 public:
  explicit Binnings(const MeasureOptions& options) : options_(options) {}

  /// Sets the range that the values were found to have, and drops any bins that have been made.
  void fit(Range found) {
    found_ = found;
    by_type_ = {};
  }
  [[nodiscard]] bool is_fitted() const { return found_.has_value(); }

  const Binning& of(DType type);
  /// The bins that values of these types were counted in. Null if their default ranges differ.
  const Binning* common_to(const Origin& origin);

 private:
  const MeasureOptions& options_;
  std::optional<Range> found_;
  std::mutex mutex_;
  std::array<std::optional<Binning>, kDTypes> by_type_;
};

}  // namespace grayhound::engine
