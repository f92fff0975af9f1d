#pragma once

#include <functional>
#include <span>

#include "core/figures.hpp"
#include "core/layout.hpp"
#include "core/moments.hpp"
#include "core/reduction.hpp"

namespace grayhound {

/// The kernels on arrays that lie in one device's memory, for one call. Arguments have been
/// checked. There is at least one result. Outputs are contiguous and in the device's memory.
class ArrayDevice {
 public:
  /// Gets each result once, on any thread and in any order.
  using TakeMoments = std::function<void(std::size_t result, const Moments&)>;

  ArrayDevice() = default;
  ArrayDevice(const ArrayDevice&) = delete;
  ArrayDevice& operator=(const ArrayDevice&) = delete;
  virtual ~ArrayDevice() = default;

  /// The spec has the type of the output.
  virtual void gray(const GraySpec& spec, const ImageLayout& image, void* out) = 0;
  /// Writes gray_of_one() of each pixel's first sample.
  virtual void pass_gray(const ImageLayout& image, void* out) = 0;
  /// Writes the counts of the bins alone.
  virtual void histogram(const ReductionLayout& layout, const Binning& binning,
                         std::uint64_t* out) = 0;
  virtual void figures(const ReductionLayout& layout, const Figures& out) = 0;

  // These two give their results to the host, and so wait for the device.

  /// With Sums::sum, only the moments' sums are sure to be filled in.
  virtual void moments(const ReductionLayout& layout, Reduction::Sums sums,
                       const TakeMoments& take) = 0;
  /// Counts the digits, and finishes the searches in them. The layout has one result, and is not
  /// boolean. If the rule is that of the leading digits, `moments` may ask for those too. Returns a
  /// mask that has every bit which is set in some stored element, and perhaps more. The mask has
  /// no meaning if the digit is the whole key.
  virtual std::uint64_t find_digits(const ReductionLayout& layout, const DigitRule& rule,
                                    std::span<DigitSearch> searches, Moments* moments) = 0;
};

}  // namespace grayhound
