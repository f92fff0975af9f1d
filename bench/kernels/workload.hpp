#pragma once

#include <string>

#include "gpu/reducer.hpp"

namespace grayhound::bench {

enum class Spread : std::uint8_t {
  uniform,
  normal,
  skewed,  ///< Nine values in ten are the same.
  constant,
  coarse,  ///< Normal, with the lowest four bits clear, as cameras store 12 bits in 16.
  lognormal,
  twelve_bits,  ///< Whole numbers below 4,096, in any type.
  wide,         ///< Normal deviates times powers of two from 2^-50 to 2^49.
  gaps,         ///< Normal, but one float in a thousand is NaN.
};

/// A reduction of 1 GiB on the device, and the CPU's result for it. A period of about 3 MiB
/// repeats, so that the CPU need not read it all.
class Workload {
 public:
  Workload(const Reduction& reduction, Spread spread);

  [[nodiscard]] std::string label(const std::string& what) const;
  [[nodiscard]] const void* data() const;
  [[nodiscard]] std::size_t pixels() const { return pixels_; }
  [[nodiscard]] const Tally& expected() const { return expected_; }

  /// Goes on to another reduction of the same data.
  void change_to(const Reduction& reduction);

  /// Clears our result, and queues our kernels.
  void launch();
  bool is_right();

 private:
  Spread spread_;
  std::vector<std::byte> period_;
  std::size_t pixels_;
  Tally expected_;
  gpu::Reducer reducer_{nullptr};
};

inline constexpr std::size_t kWorkloadBytes = std::size_t{1} << 30U;

}  // namespace grayhound::bench
