#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "app/options.hpp"
#include "core/tally.hpp"

namespace grayhound::app {

/// The options' bins for each type, made when first needed. Thread-safe.
class Binnings {
 public:
  /// `found` is the range that --range auto has found.
  explicit Binnings(const Options& options, std::optional<Range> found = {})
      : options_(options), found_(found) {}

  const Binning& of(DType type);
  /// The bins that values of these types were counted in. Null if their default ranges differ.
  const Binning* common_to(const Origin& origin);

 private:
  const Options& options_;
  std::optional<Range> found_;
  std::mutex mutex_;
  std::array<std::optional<Binning>, kDTypes> by_type_;
};

}  // namespace grayhound::app
