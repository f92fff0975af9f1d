#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/digit_rule.hpp"
#include "core/tally.hpp"

namespace grayhound {

inline constexpr std::string_view kDataChanged =
    "the data changed between the readings that its percentiles need";

/// Gives the ranks of the elements below and above a percentile, among `size` sorted ones.
std::array<std::uint64_t, 2> ranks_of_percentile(double percent, std::uint64_t size);

/// Interpolates between those two elements, as NumPy does by default.
Number percentile_between(Number low, Number high, double percent, std::uint64_t size);

/// Finds exact percentiles in bounded memory, by radix selection. Each reading of the data counts
/// one more digit of the keys that may still be a wanted order statistic.
class Selection {
 public:
  /// The most channels that leading_digits() serves. The table for more would be too large.
  static constexpr int kMostLeadingChannels = 4;

  /// What the first reading can count beside the moments, which saves a reading.
  static DigitRule leading_digits(DType type);

  /// `first` has the moments of all the data, and perhaps the counts of its leading digits.
  /// `pieces` is the number of tables that one reading fills, such as one for each file.
  Selection(std::span<const double> percents, const Tally& first, std::uint64_t pieces = 1);
  /// Takes the number of finite elements in each channel. The entries of a table are its channels.
  Selection(std::span<const double> percents, const Origin& origin,
            std::vector<std::uint64_t> sizes, std::uint64_t pieces = 1,
            std::span<const std::uint64_t> leading_counts = {});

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
  bool narrow(std::span<const DigitSearch> finished);

  /// Call this once done(). It gives NaN for a channel that has no finite values.
  [[nodiscard]] std::vector<Number> percentiles(std::size_t channel) const;

 private:
  /// One order statistic.
  struct Target {
    std::uint64_t prefix;  ///< The bits of its key that are known.
    std::uint64_t rank;    ///< Among the elements with that prefix.
    std::uint64_t among;
  };

  [[nodiscard]] std::span<const Target> targets_of(int channel) const;
  void prepare_rule();

  std::vector<double> percents_;
  std::vector<std::uint64_t> sizes_;  ///< The finite elements of each channel.
  std::uint64_t piece_size_ = 0;
  DType key_type_;
  bool as_doubles_;
  int unknown_bits_;
  /// For each channel and percentile, the elements below and above it.
  std::vector<Target> targets_;
  int digit_bits_ = 0;
  std::vector<std::uint64_t> prefixes_;
};

}  // namespace grayhound
