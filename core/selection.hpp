#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/digit_rule.hpp"
#include "core/tally.hpp"

namespace grayhound {

inline constexpr std::string_view kDataChanged =
    "the data changed between the readings that its percentiles need";

/// Interpolates between the elements below and above a percentile, as NumPy does by default.
Number percentile_between(Number low, Number high, double percent, std::uint64_t size);

/// Finds exact percentiles in bounded memory, by radix selection. Each reading of the data counts
/// one more digit of the keys that may still be a wanted order statistic. It skips the high bits
/// that the extremes leave no choice in, and the low bits that a device has seen to be all zero.
class Selection {
 public:
  /// The most channels that leading_digits() serves. The table for more would be too large.
  static constexpr int kMostLeadingChannels = 4;

  /// What the first reading can count beside the moments, which saves a reading.
  static DigitRule leading_digits(DType type);
  /// The searches in those digits of one channel, for a device that searches its own counts.
  static std::vector<DigitSearch> leading_searches(std::span<const double> percents);

  /// `first` has the moments of all the data, and perhaps the counts of its leading digits.
  /// `pieces` is the number of tables that one reading fills, such as one for each file.
  Selection(std::span<const double> percents, const Tally& first, std::uint64_t pieces = 1);
  /// Takes the number of finite elements in each channel. The entries of a table are its channels.
  Selection(std::span<const double> percents, const Origin& origin,
            std::vector<std::uint64_t> sizes);

  /// The memory that each of very many channels takes, with its counts.
  static std::size_t channel_bytes(std::size_t percents);

  [[nodiscard]] bool done() const { return unknown_bits_ == 0; }
  [[nodiscard]] int channels() const { return static_cast<int>(sizes_.size()); }
  /// What the next reading must count. Valid until narrow().
  [[nodiscard]] DigitRule rule() const;
  /// Takes the counts of that reading. Returns false, and changes nothing, if they are not those of
  /// the same data.
  bool narrow(std::span<const std::uint64_t> counts);
  /// These two do the same in two steps, for a device that searches its own counts.
  [[nodiscard]] std::vector<DigitSearch> searches() const;
  /// No element has a stored bit outside `set_bits`.
  bool narrow(std::span<const DigitSearch> finished, std::uint64_t set_bits = ~std::uint64_t{0});
  /// Does the same with the leading_searches(), before any other reading.
  bool narrow_leading(std::span<const DigitSearch> finished, std::uint64_t set_bits);

  /// Call this once done(). It gives NaN for a channel that has no finite values.
  [[nodiscard]] std::vector<Number> percentiles(std::size_t channel) const;

 private:
  /// One order statistic.
  struct Target {
    std::uint64_t prefix;  ///< The bits of its key that are known.
    std::uint64_t rank;    ///< Among the elements with that prefix.
    std::uint64_t among;
  };

  struct KeyRange {
    std::uint64_t least, greatest;
  };

  [[nodiscard]] std::span<const Target> targets_of(int channel) const;
  [[nodiscard]] KeyRange key_range_of(const Moments& moments) const;
  /// Sets the state that the counts of the leading digits are taken in.
  void expect_leading_digits();
  void skip_common_bits();
  void skip_zero_bits();
  void prepare_rule();

  std::vector<double> percents_;
  std::vector<std::uint64_t> sizes_;  ///< The finite elements of each channel.
  std::uint64_t piece_size_ = 0;
  DType key_type_;
  bool as_doubles_;
  int unknown_bits_;
  int zero_bits_ = 0;  ///< So many of the lowest stored bits are zero in every element.
  std::vector<KeyRange> key_ranges_;  ///< For each channel, if the extremes are known.
  /// For each channel and percentile, the elements below and above it.
  std::vector<Target> targets_;
  int digit_bits_ = 0;
  std::vector<std::uint64_t> prefixes_;
};

}  // namespace grayhound
