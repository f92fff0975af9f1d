#include "core/stats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/api.hpp"
#include "core/error.hpp"
#include "core/record.hpp"

namespace grayhound {
namespace {

/// Takes the parts of a record one after another.
class RecordReader {
 public:
  explicit RecordReader(std::span<const std::int64_t> words) : words_(words) {}

  [[nodiscard]] std::size_t left() const { return words_.size(); }

  std::span<const std::int64_t> take(std::size_t count) {
    require(count <= words_.size());
    const auto taken = words_.first(count);
    words_ = words_.subspan(count);
    return taken;
  }

  /// Gives the exponent and the limbs.
  std::pair<int, std::span<const std::int64_t>> take_number() {
    const auto head = take(kNumberHeadWords);
    require(head[0] >= -SquareSum::kUnitBit && head[0] <= 32 * SquareSum::kLimbs);
    return {static_cast<int>(head[0]), take(static_cast<std::size_t>(head[1]))};
  }

  Number take_extreme() {
    const auto [exponent, limbs] = take_number();
    Number mantissa = 0;
    for (std::size_t i = limbs.size(); i-- > 0;) mantissa = mantissa * 0x1p32L + limbs[i];
    return std::ldexp(mantissa, exponent);
  }

  /// Adds the next number to an Accumulator or a SquareSum.
  template <class Sum>
  void take_into(Sum& sum) {
    const auto [exponent, limbs] = take_number();
    int bit = exponent + Sum::kUnitBit;
    for (const std::int64_t limb : limbs) {
      require(bit >= 0 && bit / 32 + 2 < Sum::kLimbs);
      const LimbPieces pieces = split_at_bit(limb, bit);
      sum.limbs[pieces.first] += pieces.low;
      sum.limbs[pieces.first + 1] += pieces.middle;
      sum.limbs[pieces.first + 2] += pieces.high;
      bit += 32;
    }
    sum.carry();
  }

 private:
  static void require(bool holds) {
    if (holds) return;
    throw UsageError("grayhound: these Stats have no sound exact state; compute them again");
  }

  std::span<const std::int64_t> words_;
};

std::int64_t* write_extreme(Number value, std::int64_t* to) {
  int exponent = 0;
  const Number fraction = std::frexp(value, &exponent);
  return write_number(static_cast<__int128_t>(fraction * 0x1p64L), exponent - 64, to);
}

/// Stats do not tell the two infinities apart, and none of their figures depends on that.
void count_in(Accumulator& sum, std::uint64_t finite, std::uint64_t nans,
              std::uint64_t infinities) {
  sum.count = static_cast<std::int64_t>(finite + nans + infinities);
  sum.nans = static_cast<std::int64_t>(nans);
  sum.positive_infinities = static_cast<std::int64_t>(infinities);
}

Moments moments_of(const Stats& stats) {
  Moments moments;
  count_in(moments.sum, 0, stats.nan, stats.inf);
  if (stats.count == 0) return moments;
  moments.sum = std::bit_cast<Accumulator>(stats.sum);
  count_in(moments.sum, stats.count, stats.nan, stats.inf);
  RecordReader(stats.squares).take_into(moments.squares);
  moments.include(stats.min, stats.max);
  return moments;
}

}  // namespace

Stats stats_of(const Moments& moments, bool integers, std::vector<Number> percentiles) {
  constexpr Number kNan = std::numeric_limits<Number>::quiet_NaN();
  const Accumulator sum = moments.finite_sum();
  SquareSum squares = moments.squares;
  squares.carry();
  std::array<std::int64_t, kNumberHeadWords + SquareSum::kLimbs> words{};
  std::int64_t* const end = write_number(squares.limbs, -SquareSum::kUnitBit, false, words.data());
  return {.count = static_cast<std::uint64_t>(sum.count),
          .nan = static_cast<std::uint64_t>(moments.sum.nans),
          .inf = static_cast<std::uint64_t>(moments.sum.infinities()),
          .min = sum.count > 0 ? moments.least : kNan,
          .max = sum.count > 0 ? moments.greatest : kNan,
          .sum = std::bit_cast<ExactSum>(sum),
          .mean = sum.mean(),
          .std = moments.deviation(),
          .percentiles = std::move(percentiles),
          .integers = integers,
          .squares = std::vector(words.data(), end)};
}

Stats& Stats::operator+=(const Stats& other) {
  if (!percentiles.empty() || !other.percentiles.empty())
    throw UsageError("grayhound: Stats with percentiles cannot be added; ask for none");
  const DefaultFloatMode mode;
  Moments total = moments_of(*this);
  const Moments more = moments_of(other);
  // A part without elements has no say in the type.
  const bool has_floats =
      (!integers && total.sum.count > 0) || (!other.integers && more.sum.count > 0);
  return *this = stats_of(total += more, !has_floats && (integers || other.integers));
}

std::vector<std::int64_t> record_of(const Stats& stats) {
  auto sum = std::bit_cast<Accumulator>(stats.sum);
  const bool negative = take_sign(sum.limbs);
  std::array<std::int64_t, most_record_words(Accumulator::kLimbs)> words{
      stats.integers ? 1 : 0, static_cast<std::int64_t>(stats.count),
      static_cast<std::int64_t>(stats.nan), static_cast<std::int64_t>(stats.inf)};
  std::int64_t* to = words.data() + kRecordHeadWords;
  for (const Number extreme : {stats.min, stats.max})
    to = write_extreme(stats.count > 0 ? extreme : 0, to);
  to = write_number(sum.limbs, -Accumulator::kUnitBit, negative, to);
  // A default Stats has no number for its squares yet.
  to = stats.count > 0 ? std::ranges::copy(stats.squares, to).out : write_number(0, 0, to);
  return {words.data(), to};
}

Stats stats_of_record(std::span<const std::int64_t> record) {
  const DefaultFloatMode mode;
  RecordReader reader(record);
  const auto head = reader.take(kRecordHeadWords);
  Moments moments;
  count_in(moments.sum, head[1], head[2], head[3]);
  moments.least = reader.take_extreme();
  moments.greatest = reader.take_extreme();
  reader.take_into(moments.sum);
  reader.take_into(moments.squares);
  return stats_of(moments, head[0] != 0);
}

std::span<const std::int64_t> leading_record(std::span<const std::int64_t> words) {
  RecordReader reader(words);
  reader.take(kRecordHeadWords);
  for (std::size_t i = 0; i < kRecordNumbers; ++i) reader.take_number();
  return words.first(words.size() - reader.left());
}

}  // namespace grayhound
