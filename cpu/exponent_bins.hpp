#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/accumulator.hpp"
#include "core/dtype.hpp"

namespace grayhound::cpu {

/// Sums finite floats of any spread as integers, in a bin for each sign and exponent.
class ExponentBins {
 public:
  explicit ExponentBins(Accumulator& total) : total_(total) {}

  /// `size` is a multiple of 4, and at most 2^18.
  template <class T>
  void add(const T* values, std::size_t size) {
    if (held_ + size > kMostHeld) flush();
    // Most data never gets here, and so never pays for the table.
    bins_.resize(kTables * kBins);
    held_ += size;
    std::uint64_t* const bins = bins_.data();
    for (std::size_t i = 0; i < size; i += kTables) {
      for (std::size_t table = 0; table < kTables; ++table) {
        const auto bits = bits_as<std::uint32_t>(widen(values[i + table]));
        bins[table * kBins + (bits >> 23U)] += (bits & 0x7fffffU) + kOneMore;
      }
    }
  }

  /// Moves everything to the total.
  void flush() {
    for (std::size_t i = 0; i < bins_.size(); ++i) {
      if (bins_[i] == 0) continue;
      const auto field = static_cast<int>(i % 256);
      const std::uint64_t implicit_ones = field != 0 ? bins_[i] / kOneMore << 23U : 0;
      const auto magnitude = static_cast<std::int64_t>(bins_[i] % kOneMore + implicit_ones);
      total_.add(i % kBins < 256 ? magnitude : -magnitude, std::max(field, 1) - 150);
      bins_[i] = 0;
    }
    held_ = 0;
  }

 private:
  static constexpr std::size_t kBins = 512;
  // Neighbours use different tables, so that a run of zeros does not wait on itself.
  static constexpr std::size_t kTables = 4;
  // A bin holds its fractions below this bit and their number above, which spares a branch.
  static constexpr std::uint64_t kOneMore = std::uint64_t{1} << 43U;
  static constexpr std::size_t kMostHeld = std::size_t{1} << 20U;

  Accumulator& total_;
  std::vector<std::uint64_t> bins_;
  std::size_t held_ = 0;
};

}  // namespace grayhound::cpu
