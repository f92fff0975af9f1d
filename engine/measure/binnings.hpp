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
  explicit Binnings(const Request& request) : request_(request) {}

  /// Sets the range that --range auto has found. Call it before any bins are made.
  void fit(Range found) { found_ = found; }

  const Binning& of(DType type);
  /// The bins that values of these types were counted in. Null if their default ranges differ.
  const Binning* common_to(const Origin& origin);

 private:
  const Request& request_;
  std::optional<Range> found_;
  std::mutex mutex_;
  std::array<std::optional<Binning>, kDTypes> by_type_;
};

}  // namespace grayhound::engine
