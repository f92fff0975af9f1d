#include "engine/plan/selector.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace grayhound::engine {
namespace {

bool glob_matches(const std::string& pattern, const std::string& name) {
  return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

bool Selector::would_match(const std::string& name) const {
  return std::ranges::any_of(
      patterns_, [&](const std::string& pattern) { return glob_matches(pattern, name); });
}

bool Selector::may_match_inside(const std::string& name) const {
  const std::string folder = name + '/';
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    const std::size_t wildcard = pattern.find_first_of("*?[\\");
    return pattern.starts_with(folder) ||
           (wildcard != std::string::npos && folder.starts_with(pattern.substr(0, wildcard)));
  });
}

bool Selector::mark_matches(const auto& test) {
  bool any = false;
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    if (!test(patterns_[i])) continue;
    has_matched_[i] = true;
    any = true;
  }
  return any;
}

bool Selector::matches(const std::string& name) {
  return mark_matches([&](const std::string& pattern) { return glob_matches(pattern, name); });
}

bool Selector::matches_exactly(const std::string& alias) {
  return mark_matches([&](const std::string& pattern) { return pattern == alias; });
}

void Selector::require_matches(Plan& plan) const {
  const std::string remedy = plan.unopened_containers > 0 ? "--containers opens those in folders"
                             : plan.has_containers        ? "info lists them"
                                                          : "no input is a container";
  std::vector<Job> errors;
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    if (has_matched_[i] && !plan.jobs.empty()) continue;
    errors.push_back({.source = {"--select " + patterns_[i]},
                      .error = has_matched_[i] ? "it matches nothing that this command takes"
                                               : "no member matches it; " + remedy});
  }
  if (errors.empty()) return;
  // A damaged or missing input may be the reason.
  std::erase_if(plan.jobs, [](const Job& job) {
    return !job.is_failed_listing() && job.status.kind != io::FileStatus::Kind::missing;
  });
  plan.jobs.insert(plan.jobs.end(), errors.begin(), errors.end());
  plan.notes.clear();
  plan.passed_over.clear();
}

}  // namespace grayhound::engine
