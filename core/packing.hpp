// A file may store other numbers than it means. A Packing is what the file says about that, in the
// same form for every format: which stored numbers are missing, and what the others stand for.
// Readers only describe it. The engine applies it, and compares before it scales.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "core/moments.hpp"
#include "core/sum_spec.hpp"

namespace grayhound {

struct Packing {
  double scale = 1;
  double offset = 0;
  /// If this is not empty, it takes the place of the scale and the offset. It has the values of the
  /// integers from `table_start` on, and any other integer has the value of the nearer end.
  std::vector<double> table;
  std::int64_t table_start = 0;

  /// These stored numbers mark missing values. A NaN stands for every NaN.
  std::vector<Number> fills;
  /// Stored numbers outside these limits are missing too.
  Number valid_min = -std::numeric_limits<Number>::infinity();
  Number valid_max = std::numeric_limits<Number>::infinity();

  /// Whether the values are doubles that differ from the stored numbers.
  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0 || !table.empty(); }

  [[nodiscard]] double value_of(double stored) const {
    if (table.empty()) return stored * scale + offset;
    const double place = stored - static_cast<double>(table_start);
    if (!(place > 0)) return table.front();
    return table[static_cast<std::size_t>(std::min(place, static_cast<double>(table.size() - 1)))];
  }

  /// Gives the scale in a form for sums, if it rounds no integer of the type. That is usual where a
  /// file stores the scale as a float32, or as a whole number.
  [[nodiscard]] std::optional<ExactScale> exact_scale(DType type) const;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(scale, offset, table, table_start, fills, valid_min, valid_max);
  }
};

/// The numbers of one type that are left out, in the form that the kernels compare with.
struct MissingNumbers {
  DType type = DType::u8;
  /// The type holds each of these exactly. None is NaN, and all lie within the limits.
  std::vector<Number> fills;
  bool has_nan = false;
  /// The type holds these exactly too, unless they are infinite.
  Number low = -std::numeric_limits<Number>::infinity();
  Number high = std::numeric_limits<Number>::infinity();

  /// A float type rounds a fill or a limit to its precision. A fill that an integer type cannot
  /// hold leaves out nothing.
  static MissingNumbers of(DType type, const Packing& packing);

  void add(Number fill);

  [[nodiscard]] bool has_limits() const;
  [[nodiscard]] bool empty() const { return fills.empty() && !has_nan && !has_limits(); }
  [[nodiscard]] bool contains(Number number) const;
  /// Gives the limits as the built-in type that holds the values.
  template <class T>
  [[nodiscard]] std::pair<T, T> limits() const {
    if constexpr (std::is_integral_v<T>) {
      return {static_cast<T>(std::max<Number>(low, std::numeric_limits<T>::min())),
              static_cast<T>(std::min<Number>(high, std::numeric_limits<T>::max()))};
    } else {
      return {static_cast<T>(low), static_cast<T>(high)};
    }
  }

  /// Hands one fill over to a sum kernel, which leaves it out at no cost.
  SumSpec take_fill();
};

}  // namespace grayhound
