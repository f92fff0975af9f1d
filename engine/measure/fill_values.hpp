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

/// The numbers that mark missing values, as one type stores them. "nan" stands for every NaN.
class FillValues {
 public:
  FillValues(DType type, std::span<const std::string> numbers);

  [[nodiscard]] bool empty() const { return fills_.empty(); }
  /// Hands one over to a sum kernel, which leaves it out at no cost. It must not be NaN.
  SumSpec take_one();
  /// Removes NaN from the numbers, and returns whether it was among them.
  bool take_nan();

  /// Sets the byte of each pixel whose first `compared` channels all hold the same fill value.
  /// Returns the number of bytes that are then set.
  std::size_t mark(Values pixels, std::uint8_t* missing, int channels = 1, int compared = 1) const;
  /// Gives the other pixels. They lie in `kept`, unless none is missing.
  Values remove_from(Values pixels, Buffer& kept, int channels = 1, int compared = 1) const;

 private:
  DType type_;
  std::vector<SumSpec> fills_;
};

}  // namespace grayhound::engine
