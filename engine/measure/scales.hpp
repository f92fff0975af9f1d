// A total never mixes scales. White is 255 in one image and 65,535 in another, and an array's
// numbers have no white at all, so a total over such inputs would describe none of them.
#pragma once

#include <map>
#include <string>

#include "core/tally.hpp"
#include "engine/request.hpp"

namespace grayhound::engine {

/// This bit of Origin::depths stands for values that have no white, and so stay as they are under
/// --depth 32.
inline constexpr int kUnlevelledBit = 62;

bool has_one_depth(const Origin& origin);

/// A reading that checks the default range takes no extremes of such values.
bool has_narrow_integers(const Origin& origin);

/// Whether the default range of each type holds all the values of a reading that has checked it.
bool fits_default_range(const Tally& tally);

/// Whether the request may not make one result of values of these kinds.
bool mixes_scales(const Request& request, const Origin& origin);

/// Remembers the first input of each scale, so that the error can name two that do not agree.
class ScaleCheck {
 public:
  void see(const std::string& name, const Origin& origin);
  [[nodiscard]] std::string objection(const Origin& total) const;

 private:
  std::string first_array_;
  std::map<int, std::string> first_of_depth_;  ///< The keys are the bits of Origin::depths.
};

}  // namespace grayhound::engine
