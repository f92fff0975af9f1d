#pragma once

#include <string>
#include <vector>

#include "engine/plan/plan.hpp"

namespace grayhound::engine {

/// Applies the patterns of --select, and remembers which of them have matched.
class Selector {
 public:
  explicit Selector(const Request& request)
      : patterns_(request.selections), has_matched_(patterns_.size()) {}

  /// False if there is no pattern. `name` is a path inside a container or a folder.
  bool matches(const std::string& name);

  /// The same for an alias, which a pattern must spell out, so that `*1` takes no HDU by its
  /// number.
  bool matches_exactly(const std::string& alias);

  /// Whether a pattern matches the name, without counting that as its match.
  [[nodiscard]] bool would_match(const std::string& name) const;
  /// Whether a pattern could match a path that begins with this name and a slash.
  [[nodiscard]] bool may_match_inside(const std::string& name) const;

  /// If a pattern has matched nothing, leaves only errors in the plan. A typing error must neither
  /// give a partial result nor change a file.
  void require_matches(Plan& plan) const;

 private:
  bool mark_matches(const auto& test);

  const std::vector<std::string>& patterns_;
  std::vector<bool> has_matched_;
};

}  // namespace grayhound::engine
