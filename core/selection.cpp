#include "core/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace grayhound {
namespace {

constexpr int kMostDigitBits = 16;
constexpr int kLeastDigitBits = 6;
// 4 MiB of counts for each thread.
constexpr std::uint64_t kMostSlots = 1 << 19;

int key_bits(DType type) { return 8 * static_cast<int>(size_of(type)); }

std::uint64_t low_mask(int bits) {
  return bits < 64 ? (std::uint64_t{1} << bits) - 1 : ~std::uint64_t{0};
}

/// NumPy's formula, which gives each end exactly.
double interpolate(double low, double high, double weight) {
  if (std::isinf(high - low)) return 2 * interpolate(low / 2, high / 2, weight);
  return weight < 0.5 ? low + (high - low) * weight : high - (high - low) * (1 - weight);
}

std::vector<std::uint64_t> finite_counts(const Tally& tally) {
  std::vector<std::uint64_t> sizes(tally.moments.size());
  std::ranges::transform(tally.moments, sizes.begin(), &Moments::finite_count);
  return sizes;
}

}  // namespace

Number percentile_between(Number low, Number high, double percent, std::uint64_t size) {
  if (low == high) return low;
  const double place = place_of_percentile(percent, size);
  return interpolate(static_cast<double>(low), static_cast<double>(high),
                     place - std::floor(place));
}

DigitRule Selection::leading_digits(DType type) {
  static constexpr std::uint64_t kNoPrefix[kMostLeadingChannels] = {};
  const int bits = std::min(key_bits(type), kMostDigitBits);
  return {false, key_bits(type) - bits, bits, kNoPrefix, 1, 1};
}

std::vector<DigitSearch> Selection::leading_searches(std::span<const double> percents) {
  std::vector<DigitSearch> all;
  for (const double percent : percents) {
    for (const bool is_above : {false, true})
      all.push_back({0, 0, 0, DigitSearch::kUncounted, false, is_above, percent});
  }
  return all;
}

std::size_t Selection::channel_bytes(std::size_t percents) {
  return 2 * percents * (2 * sizeof(Target) + (sizeof(std::uint64_t) << kLeastDigitBits) + 16) + 64;
}

Selection::Selection(std::span<const double> percents, const Tally& first, std::uint64_t pieces)
    : Selection(percents, first.origin, finite_counts(first)) {
  if (done()) return;
  piece_size_ /= std::max<std::uint64_t>(pieces, 1);
  for (const Moments& moments : first.moments) key_ranges_.push_back(key_range_of(moments));
  expect_leading_digits();
  if (as_doubles_ || !narrow(first.counts)) prepare_rule();
}

Selection::Selection(std::span<const double> percents, const Origin& origin,
                     std::vector<std::uint64_t> sizes)
    : percents_(percents.begin(), percents.end()),
      sizes_(std::move(sizes)),
      key_type_(origin.only_type().value_or(DType::f64)),
      as_doubles_(!origin.only_type()),
      unknown_bits_(key_bits(key_type_)) {
  for (const std::uint64_t size : sizes_) {
    piece_size_ = std::max(piece_size_, size);
    for (const double percent : percents) {
      for (const std::uint64_t rank : ranks_of_percentile(percent, size))
        targets_.push_back({0, rank, size});
    }
  }
  if (targets_.empty() || piece_size_ == 0) unknown_bits_ = 0;
  prepare_rule();
}

std::span<const Selection::Target> Selection::targets_of(int channel) const {
  return std::span(targets_).subspan(channel * 2 * percents_.size(), 2 * percents_.size());
}

Selection::KeyRange Selection::key_range_of(const Moments& moments) const {
  if (moments.finite_count() == 0) return {};
  return visit_dtype(key_type_, [&]<class T>(T) -> KeyRange {
    // One reading counts all bits of the narrow types.
    if constexpr (sizeof(T) > 2) {
      // The extremes give either zero as +0, whose key is the higher of the two.
      return {key_of(static_cast<T>(moments.least == 0 ? -0.0L : moments.least)),
              key_of(static_cast<T>(moments.greatest))};
    }
    return {0, low_mask(key_bits(key_type_))};
  });
}

void Selection::expect_leading_digits() {
  unknown_bits_ = key_bits(key_type_);
  digit_bits_ = leading_digits(key_type_).bits;
  prefixes_.assign(sizes_.size(), 0);
}

void Selection::skip_common_bits() {
  if (key_ranges_.empty()) return;
  const std::uint64_t unknown = low_mask(unknown_bits_);
  std::vector<std::uint64_t> lowest_keys;
  int open_bits = 0;
  for (int channel = 0; channel < channels(); ++channel) {
    const auto [least, greatest] = key_ranges_[channel];
    for (const Target& target : targets_of(channel)) {
      const std::uint64_t first = target.prefix * (unknown + 1);
      const std::uint64_t low = lowest_keys.emplace_back(std::max(first, least));
      open_bits =
          std::max<int>(open_bits, std::bit_width(low ^ std::min(first | unknown, greatest)));
    }
  }
  // A longer prefix is slower to test, so it must save a reading.
  if (divide_up(open_bits, kMostDigitBits) >= divide_up(unknown_bits_, kMostDigitBits)) return;
  for (std::size_t i = 0; i < targets_.size(); ++i)
    targets_[i].prefix = lowest_keys[i] >> open_bits;
  unknown_bits_ = open_bits;
}

void Selection::skip_zero_bits() {
  if (done() || unknown_bits_ > zero_bits_) return;
  for (Target& target : targets_) {
    target.prefix <<= unknown_bits_;
    // The key of a negative float has the stored bits flipped.
    if (is_float(key_type_) && target.prefix >> (key_bits(key_type_) - 1) == 0)
      target.prefix |= low_mask(unknown_bits_);
  }
  unknown_bits_ = 0;
}

void Selection::prepare_rule() {
  skip_common_bits();
  skip_zero_bits();
  if (done()) return;
  std::vector<std::vector<std::uint64_t>> by_channel(sizes_.size());
  std::size_t count = 0;
  for (int channel = 0; channel < channels(); ++channel) {
    std::vector<std::uint64_t>& own = by_channel[channel];
    for (const Target& target : targets_of(channel)) own.push_back(target.prefix);
    std::ranges::sort(own);
    own.erase(std::ranges::unique(own).begin(), own.end());
    count = std::max(count, own.size());
  }
  prefixes_.clear();
  for (std::vector<std::uint64_t>& own : by_channel) {
    own.resize(count, own.back());
    prefixes_.insert(prefixes_.end(), own.begin(), own.end());
  }
  // A table much larger than its data costs more than another reading.
  const int most =
      std::clamp(static_cast<int>(std::min(std::bit_width(piece_size_) + 2,
                                           std::bit_width(kMostSlots / 2 / prefixes_.size()))),
                 kLeastDigitBits, kMostDigitBits);
  const int bits = unknown_bits_ - zero_bits_;
  digit_bits_ = divide_up(bits, divide_up(bits, most));
}

DigitRule Selection::rule() const {
  std::uint64_t filter = 0;
  for (const std::uint64_t prefix : prefixes_) filter |= std::uint64_t{1} << prefix % 64;
  return {as_doubles_,
          unknown_bits_ - digit_bits_,
          digit_bits_,
          prefixes_.data(),
          static_cast<std::uint32_t>(prefixes_.size() / sizes_.size()),
          filter};
}

std::vector<DigitSearch> Selection::searches() const {
  const std::size_t count = prefixes_.size() / sizes_.size();
  std::vector<DigitSearch> all;
  all.reserve(targets_.size());
  for (int channel = 0; channel < channels(); ++channel) {
    const auto own = std::span(prefixes_).subspan(count * channel, count);
    for (const Target& target : targets_of(channel)) {
      const auto table = &*std::ranges::lower_bound(own, target.prefix) - prefixes_.data();
      all.push_back({static_cast<std::uint32_t>(table), 0, target.rank, target.among, false});
    }
  }
  return all;
}

bool Selection::narrow(std::span<const std::uint64_t> counts) {
  if (counts.size() != prefixes_.size() << digit_bits_) return false;
  std::vector<DigitSearch> all = searches();
  for (DigitSearch& search : all)
    search.descend(&counts[std::size_t{search.table} << digit_bits_], 1U << digit_bits_);
  return narrow(all);
}

bool Selection::narrow_leading(std::span<const DigitSearch> finished, std::uint64_t set_bits) {
  if (done()) return true;
  if (finished.front().counted != sizes_.front()) return false;
  // The constructor had no counts, and may have taken a prefix from the extremes instead.
  for (Target& target : targets_) target.prefix = 0;
  expect_leading_digits();
  return narrow(finished, set_bits);
}

bool Selection::narrow(std::span<const DigitSearch> finished, std::uint64_t set_bits) {
  if (std::ranges::any_of(finished, &DigitSearch::has_failed)) return false;
  zero_bits_ = std::countr_zero(set_bits);
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    const DigitSearch& found = finished[i];
    targets_[i] = {targets_[i].prefix << digit_bits_ | found.digit, found.rank, found.among};
  }
  unknown_bits_ -= digit_bits_;
  prepare_rule();
  return true;
}

std::vector<Number> Selection::percentiles(std::size_t channel) const {
  std::vector<Number> found(percents_.size(), std::numeric_limits<Number>::quiet_NaN());
  if (channel >= sizes_.size() || sizes_[channel] == 0) return found;
  const auto value_at = [&, targets = targets_of(static_cast<int>(channel))](std::size_t target) {
    return visit_dtype(key_type_,
                       [&]<class T>(T) { return value_of_key<T>(targets[target].prefix); });
  };
  for (std::size_t i = 0; i < found.size(); ++i)
    found[i] =
        percentile_between(value_at(2 * i), value_at(2 * i + 1), percents_[i], sizes_[channel]);
  return found;
}

}  // namespace grayhound
