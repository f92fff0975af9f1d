// Some paths of the GPU's kernels begin only once a thread has had many vectors: a window takes its
// place after the first, and pages of digits are chosen from a sample. These tests give each block
// a long run, and compare the results with the CPU's, which the other files check by plain
// arithmetic.
#include <algorithm>
#include <bit>

#include "core/selection.hpp"
#include "cpu/backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

/// Everything in a tally, as numbers that can be compared.
auto contents_of(const Tally& raw) {
  Tally tally;
  tally += raw;
  using Words = std::array<std::int64_t, Accumulator::kWords>;
  std::vector<std::tuple<Words, std::array<std::int64_t, SquareSum::kLimbs>, Number, Number>> all;
  all.reserve(tally.moments.size());
  for (const Moments& moments : tally.moments) {
    all.emplace_back(std::bit_cast<Words>(moments.sum), std::to_array(moments.squares.limbs),
                     moments.least, moments.greatest);
  }
  return std::tuple(tally.counts, std::bit_cast<Words>(tally.sum), all);
}

/// Gives the first row's tally.
Tally require_as_on_cpu(const Reduction& reduction, const void* data, Rows rows) {
  const auto expected =
      cpu::make_backend()->reduce_rows(reduction, static_cast<const std::byte*>(data), rows);
  const auto got = reduce(reduction, data, rows);
  for (std::size_t row = 0; row < rows.count; ++row) {
    CAPTURE(row);
    REQUIRE((contents_of(got[row]) == contents_of(expected[row])));
  }
  return expected.front();
}

/// A row of floats whose exponents lie in a band. The row's number chooses whether the band stays,
/// rises or falls, whether the mantissas are full, and whether zeros or any patterns lie between.
template <class T>
void append_band(std::vector<T>& values, std::size_t size, int row, std::mt19937_64& random) {
  constexpr std::uint64_t kFraction = (std::uint64_t{1} << kFractionBits<T>)-1;
  constexpr auto kFields = static_cast<std::int64_t>(kSignBit<T> >> kFractionBits<T>) - 1;
  // The ends of the type, and the exponents around the highest windows.
  const std::int64_t tops[] = {0, 3, 25, kFields - 1, kFields - 4, kFields - 17, kFields - 70};
  const std::int64_t top =
      row % 2 == 0 ? tops[row / 2 % 7] : static_cast<std::int64_t>(random() % kFields);
  const std::uint64_t width = 1 + random() % 32;
  const std::int64_t drift = row % 5 < 3 ? 0 : static_cast<std::int64_t>(random() % 120) - 40;
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint64_t dice = random();
    const auto depth = static_cast<std::int64_t>(dice % 64 == 0 ? dice / 64 % width : 0);
    const std::int64_t field =
        top - depth + drift * static_cast<std::int64_t>(i) / static_cast<std::int64_t>(size);
    std::uint64_t bits = std::clamp<std::uint64_t>(std::max<std::int64_t>(field, 0), 0, kFields - 1)
                         << kFractionBits<T>;
    bits |= row % 3 == 0 ? kFraction : random() & kFraction;
    if (row % 11 > 2 && dice >> 63U != 0) bits |= kSignBit<T>;
    if (row % 13 < 4 && (dice >> 20U) % 16 == 0) bits &= kSignBit<T>;
    if (row % 17 < 3 && (dice >> 30U) % 2048 == 0) bits = random();
    if (row % 19 < 3 && (dice >> 30U) % 512 == 0)
      bits = kFields << kFractionBits<T> | (dice >> 50U & 1U);
    values.push_back(bits_as<T>(static_cast<KeyOf<T>>(bits)));
  }
}

TEST_CASE("windows take floats of any size and spread without rounding", "[cuda]") {
  const DType type = GENERATE(DType::f16, DType::bf16, DType::f32, DType::f64);
  std::mt19937_64 random(static_cast<int>(type));
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T>) {
      // With more rows than multiprocessors, each row has one block.
      const Rows rows{300, 3 * (50'000 / sizeof(T)) + 3};
      std::vector<T> values;
      for (int row = 0; row < 300; ++row) append_band(values, rows.pixels, row, random);
      const SumSpec skipping{type, true, 0, widen(values[3 * rows.pixels + 1])};
      for (const SumSpec& spec : {SumSpec{type}, skipping}) {
        CAPTURE(name_of(type), spec.skips);
        require_as_on_cpu({.spec = spec, .sums = Reduction::Sums::sum}, values.data(), rows);
        for (const int channels : {1, 3}) {
          require_as_on_cpu({.spec = spec, .channels = channels, .sums = Reduction::Sums::moments},
                            values.data(), {rows.count, rows.pixels / channels});
        }
      }
    }
  });
}

/// Every pattern of a narrow type. For a wide one, the neighbours of each edge and the type's ends.
template <class T>
std::vector<T> values_around_edges(const Binning& binning) {
  using Key = KeyOf<T>;
  std::vector<T> values = random_bits<T>(5000, 1);
  if constexpr (sizeof(T) <= 2) {
    for (unsigned bits = 0; bits < 65536; ++bits)
      values.push_back(bits_as<T>(static_cast<Key>(bits)));
  } else {
    using Limits = std::numeric_limits<T>;
    std::vector<Number> places{Limits::lowest(), Limits::max(), 0};
    for (std::size_t i = 0; i <= binning.rule().bins; ++i) places.push_back(binning.edge(i));
    for (const Number place : places) {
      const Key key =
          key_of(static_cast<T>(std::clamp<Number>(place, Limits::lowest(), Limits::max())));
      for (int step = -2; step <= 2; ++step) values.push_back(element_of_key<T>(key + step));
    }
  }
  return values;
}

TEST_CASE("values beside every edge fall into the CPU's bins", "[cuda]") {
  const Range ranges[] = {{-4, 4},         {0, 1},
                          {-3, 3},         {0.1, 0.7},
                          {0, 4095},       {-0x1p31, 0x1p31},
                          {0, 0x1p64},     {-0x1p63, 0x1p63},
                          {-1e30, -1e20},  {1e20, 1e30},
                          {-1e10, 100},    {1e9, 1e9 + 1000},
                          {-1e300, 1e300}, {0, 1e-42},
                          {0, 0x1p31 - 1}, {-3e38, 4e38}};
  const auto type = static_cast<DType>(GENERATE(range<std::size_t>(2, kDTypes)));
  visit_dtype(type, [&]<class T>(T) {
    for (const Range& ends : ranges) {
      for (const auto& [bins, channels] : {std::pair<std::uint32_t, int>{1, 1},
                                           {10, 3},
                                           {256, 1},
                                           {1000, 2},
                                           {4096, 1},
                                           {4096, 13},
                                           {4097, 1}}) {
        CAPTURE(name_of(type), ends.low, ends.high, bins, channels);
        const Binning binning(type, bins, ends);
        const std::vector<T> values = values_around_edges<T>(binning);
        require_as_on_cpu({.spec = {type}, .channels = channels, .binning = &binning},
                          values.data() + 1, {1, (values.size() - 1) / channels});
      }
    }
  });
}

TEST_CASE("digits are counted whether their pages have frames or not", "[cuda]") {
  const auto type = static_cast<DType>(GENERATE(range<std::size_t>(0, kDTypes)));
  visit_dtype(type, [&]<class T>(T) {
    // Free bits in all places fill more pages than a block holds, in the first digit. Those in the
    // low places do so in the later digits. The last mask leaves only a few values.
    for (const std::uint64_t free : {~0ULL, 0x3ffffULL | kSignBit<T>, 0x110ULL}) {
      auto values = random_bits<KeyOf<T>>(600'001, free);
      const KeyOf<T> common = values[0] >> 2U;
      // A few values stay as they are, so that some pages are too rare for the sample.
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (i % 499 != 0) values[i] = (values[i] & free) | (common & ~free);
      }
      for (const auto& [count, channels, mixed] :
           {std::tuple{3, 1, false}, {7, 3, false}, {40, 1, false}, {2, 2, true}}) {
        CAPTURE(name_of(type), free, count, channels, mixed);
        const Rows rows{1, (values.size() - 1) / channels};
        Reduction reduction{.spec = {type}, .channels = channels, .sums = Reduction::Sums::moments};
        Tally first = require_as_on_cpu(reduction, values.data() + 1, rows);
        first.origin.add(type);
        if (mixed) first.origin.add(type == DType::f64 ? DType::f32 : DType::f64);
        std::vector<double> percents(count);
        for (int i = 0; i < count; ++i) percents[i] = 100.0 * (i + 0.5) / count;
        reduction.sums = Reduction::Sums::none;
        for (Selection selection(percents, first); !selection.done();) {
          reduction.digits = selection.rule();
          if (count == 3) require_as_on_cpu(reduction, values.data(), {3, rows.pixels / 3});
          REQUIRE(selection.narrow(require_as_on_cpu(reduction, values.data() + 1, rows).counts));
        }
      }
    }
  });
}

}  // namespace
}  // namespace grayhound::test
