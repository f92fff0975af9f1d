#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/sum_spec.hpp"

namespace grayhound::engine {

/// A run of pixels or elements in memory.
struct Values {
  const std::byte* data;
  std::size_t count;
};

/// The numbers that --skip-value names, as one type stores them.
class FillValues {
 public:
  FillValues(DType type, std::span<const std::string> numbers);

  [[nodiscard]] bool empty() const { return fills_.empty(); }
  /// Hands one over to a sum kernel, which leaves it out at no cost.
  SumSpec take_one();

  /// The pixels, but for those whose first `compared` channels all hold the same fill value. The
  /// result lies in `kept`, unless there are no fill values.
  Values remove_from(Values pixels, Buffer& kept, int channels = 1, int compared = 1) const;

 private:
  DType type_;
  std::vector<SumSpec> fills_;
};

}  // namespace grayhound::engine
