#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/geometry.hpp"

namespace grayhound::engine {

using io::Axis;
using io::Geometry;
using io::Indices;
using io::kEndless;

/// Finds an axis by its name, or by NumPy's number. Throws FileError if there is none.
std::size_t find_axis(std::span<const Axis> axes, const std::string& name_or_number);

/// A part of an array, as `0,:,100:200` or as `time=0:12,level=2`. An empty one takes everything.
class Slice {
 public:
  Slice() = default;
  /// Throws UsageError with what it expected.
  explicit Slice(std::string_view text);

  [[nodiscard]] bool empty() const { return terms_.empty(); }
  /// Gives a range for each axis, by NumPy's rules. Throws FileError if the axes do not fit.
  [[nodiscard]] std::vector<Indices> ranges(std::span<const Axis> axes) const;
  /// Gives the terms that have one of these names, and then the other terms.
  [[nodiscard]] std::pair<Slice, Slice> split(const std::vector<std::string>& names) const;

 private:
  struct Term {
    std::string axis;  ///< It is empty for a term that goes by its position.
    std::optional<std::int64_t> start, stop;
    std::int64_t step = 1;
    bool is_index = false;
    bool is_ellipsis = false;
  };

  static Term parse_term(const std::string& text);
  static Indices range_of(const Term& term, const Axis& axis, std::size_t number);

  std::vector<Term> terms_;
};

}  // namespace grayhound::engine
