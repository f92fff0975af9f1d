#include <algorithm>

#include "core/selection.hpp"
#include "cpu/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

using Sums = Reduction::Sums;

DType any_type() { return static_cast<DType>(GENERATE(range<std::size_t>(0, kDTypes))); }

/// Random elements, in stretches. Clearing bits gives a stretch close exponents, or many ties.
template <class T>
std::vector<T> mixed_elements(std::size_t size, std::mt19937_64& random) {
  using Bits = KeyOf<T>;
  std::vector<T> values;
  while (values.size() < size) {
    const auto common = static_cast<Bits>(random());
    const auto free = static_cast<Bits>(static_cast<Bits>(~Bits{0}) >>
                                            random() % std::min<std::size_t>(12, 8 * sizeof(T)) |
                                        kSignBit<T>);
    const Bits kept = random() % 4 == 0 ? kSignBit<T> | 1 : free;
    for (std::size_t left = random() % 20000; left > 0 && values.size() < size; --left)
      values.push_back(bits_as<T>(static_cast<Bits>((common & ~kept) | (random() & kept))));
  }
  return values;
}

/// One element at a time, with none of the kernels' shortcuts.
template <class T>
void add_plainly(T element, Moments& moments) {
  const Number value = widen(element);
  ++moments.sum.count;
  if (!std::isfinite(value)) {
    ++(std::isnan(value) ? moments.sum.nans
       : value > 0       ? moments.sum.positive_infinities
                         : moments.sum.negative_infinities);
    return;
  }
  moments.include(value, value);
  auto magnitude = static_cast<std::uint64_t>(std::is_integral_v<T> ? std::abs(value) : 0);
  int exponent = 0;
  if constexpr (!std::is_integral_v<T>) {
    const Decomposed parts = decompose(static_cast<double>(std::abs(value)));
    magnitude = parts.mantissa;
    exponent = parts.exponent;
  }
  const int sign = value < 0 ? -1 : 1;
  moments.sum.add(sign * static_cast<std::int64_t>(magnitude >> 32U), exponent + 32);
  moments.sum.add(sign * static_cast<std::int64_t>(magnitude & 0xffffffffU), exponent);
  moments.squares.add(__uint128_t{magnitude} * magnitude, 2 * exponent);
}

auto figures_of(const Moments& raw) {
  Moments moments;
  moments += raw;
  const auto words = std::bit_cast<std::array<std::int64_t, Accumulator::kWords>>(moments.sum);
  return std::tuple(words, std::to_array(moments.squares.limbs), moments.least, moments.greatest);
}

TEST_CASE("moments of every type, row and channel equal plain arithmetic", "[kernels]") {
  const DType type = any_type();
  std::mt19937_64 random(static_cast<int>(type));
  visit_dtype(type, [&]<class T>(T) {
    for (const auto& [rows, channels] : {std::pair<Rows, int>{{1, 0}, 1},
                                         {{1, 1}, 1},
                                         {{1, 700001}, 1},
                                         {{3, 30081}, 1},
                                         {{300, 17}, 1},
                                         {{2, 5001}, 3},
                                         {{1, 999}, 7}}) {
      const auto values = mixed_elements<T>(rows.count * rows.pixels * channels + 1, random);
      SumSpec spec{type, rows.count == 3};
      if constexpr (std::is_integral_v<T>) spec.skipped_integer = +values.back();
      if constexpr (!std::is_integral_v<T>)
        spec.skipped_float = spec.skips ? widen(values.back()) : spec.skipped_float;
      std::vector<Moments> expected(rows.count * channels);
      for (std::size_t i = 0; i + 1 < values.size(); ++i) {
        if (spec.skips && widen(values[i + 1]) == widen(values.back())) continue;
        add_plainly(values[i + 1], expected[i / channels / rows.pixels * channels + i % channels]);
      }
      on_each_target([&, rows = rows, channels = channels] {
        const auto tallies = reduce({.spec = spec, .channels = channels, .sums = Sums::moments},
                                    values.data() + 1, rows);
        for (std::size_t i = 0; i < expected.size(); ++i) {
          CAPTURE(name_of(type), rows.count, rows.pixels, channels, i);
          REQUIRE(
              (figures_of(tallies[i / channels].moments[i % channels]) == figures_of(expected[i])));
        }
      });
    }
  });
}

TEST_CASE("columns of floats in the CPU's lanes equal plain arithmetic", "[kernels]") {
  constexpr std::size_t kRows = 9001, kColumns = 37;
  std::mt19937_64 random(4);
  std::vector<float> values = mixed_elements<float>(kRows * kColumns, random);
  // In these columns all bits are set, and the exponents lie around the widest spread that fits.
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto gap = static_cast<int>(i % kColumns);
    if (gap >= 16 && gap <= 25)
      values[i] = std::ldexp(float{0xffffff}, random() % 99 == 0 ? -gap : 0);
  }
  std::vector<Moments> expected(kColumns);
  for (std::size_t i = 0; i < values.size(); ++i) add_plainly(values[i], expected[i % kColumns]);
  ReductionLayout layout{reinterpret_cast<const std::byte*>(values.data()), DType::f32};
  layout.rows.append({kColumns, sizeof(float)});
  layout.pixels.append({kRows, kColumns * sizeof(float)});
  const AxisWalk walk(layout);
  REQUIRE(cpu::has_float_columns(walk));
  on_each_target([&] {
    std::vector<Moments> found(kColumns), plain(kColumns);
    cpu::add_float_columns(walk, {0, kColumns, 0, kRows}, true, found);
    cpu::add_float_columns(walk, {0, kColumns, 0, kRows}, false, plain);
    for (std::size_t i = 0; i < kColumns; ++i) {
      CAPTURE(i);
      REQUIRE((figures_of(found[i]) == figures_of(expected[i])));
      REQUIRE((figures_of(Moments{plain[i].sum}) == figures_of(Moments{expected[i].sum})));
    }
  });
}

TEST_CASE("squares at the edge of each fast path do not round", "[kernels]") {
  for (int gap = 15; gap <= 30; ++gap) {
    std::vector<float> values(1 << 16, 0xffffff);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = i % 2048 == 0 ? std::ldexp(0x800001, -gap) : static_cast<float>(0xffffff - i % 5);
    }
    Moments expected;
    for (const float value : values) add_plainly(value, expected);
    on_each_target([&] {
      const auto tallies = reduce({.sums = Sums::moments}, values.data(), {1, values.size()});
      CHECK((figures_of(tallies[0].moments[0]) == figures_of(expected)));
    });
  }
}

TEST_CASE("selection finds what sorting finds", "[kernels]") {
  const DType type = any_type();
  std::mt19937_64 random(static_cast<int>(type) + 100);
  visit_dtype(type, [&]<class T>(T) {
    for (const auto& [pixels, channels] :
         {std::pair<std::size_t, int>{1, 1}, {77, 3}, {200001, 1}, {40000, 2}}) {
      const auto values = mixed_elements<T>(pixels * channels, random);
      Reduction reduction{.spec = {type},
                          .channels = channels,
                          .sums = Sums::moments,
                          .digits = Selection::leading_digits(type)};
      Tally first = reduce(reduction, values.data(), {1, pixels}).front();
      first.origin.add(type);
      const std::vector<double> percents{0, 1, 50, 99.9, 100};
      Selection selection(percents, first);
      CHECK((sizeof(T) > 2 || selection.done()));
      reduction.sums = Sums::none;
      while (!selection.done()) {
        reduction.digits = selection.rule();
        const auto counts = reduce(reduction, values.data(), {1, pixels}).front().counts;
        on_each_target([&] {
          REQUIRE((reduce(reduction, values.data(), {1, pixels}).front().counts == counts));
        });
        REQUIRE(selection.narrow(counts));
      }
      for (int channel = 0; channel < channels; ++channel) {
        std::vector<Number> sorted;
        for (std::size_t i = channel; i < values.size(); i += channels)
          sorted.push_back(widen(values[i]));
        std::erase_if(sorted, [](Number value) { return !std::isfinite(value); });
        std::ranges::sort(sorted);
        for (std::size_t i = 0; i < percents.size() && !sorted.empty(); ++i) {
          const double place = static_cast<double>(sorted.size() - 1) * (percents[i] / 100);
          const auto found = static_cast<double>(selection.percentiles(channel)[i]);
          CAPTURE(name_of(type), pixels, channel, percents[i]);
          CHECK(found >= static_cast<double>(sorted[static_cast<std::size_t>(std::floor(place))]));
          CHECK(found <= static_cast<double>(sorted[static_cast<std::size_t>(std::ceil(place))]));
        }
      }
    }
  });
}

TEST_CASE("any bins hold the values between their edges", "[kernels]") {
  const DType type = any_type();
  std::mt19937_64 random(static_cast<int>(type) + 200);
  visit_dtype(type, [&]<class T>(T) {
    for (const std::uint32_t bins : {1, 10, 256, 2048, 65536, 300000}) {
      const int channels = bins == 10 ? 6 : 1 + static_cast<int>(random() % 3);
      const Rows rows{2, 20011};
      auto values = mixed_elements<T>(rows.count * rows.pixels * channels, random);
      const auto end = [&] {
        const double value = widen(values[random() % values.size()]);
        return std::isfinite(value) ? value : 1;
      };
      const auto [least, greatest] = std::minmax({end(), end()});
      const Binning binning(type, bins, Range::spanning(least, greatest));
      std::vector<Number> edges(bins + 1);
      for (std::size_t i = 0; i <= bins; ++i) edges[i] = binning.edge(i);
      if constexpr (std::is_floating_point_v<T>) {
        for (std::size_t i = 0; i < values.size(); i += 7) {
          const auto edge = static_cast<T>(edges[random() % edges.size()]);
          values[i] = i % 2 == 0 ? edge : std::nextafter(edge, static_cast<T>(end()));
        }
      }
      std::vector expected(rows.count, std::vector<std::uint64_t>(binning.slots() * channels));
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Number value = widen(values[i]);
        const std::size_t slot =
            std::isnan(value)  ? bins + kNan
            : value < edges[0] ? bins + kBelow
            : value > edges[bins]
                ? bins + kAbove
                : std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1;
        ++expected[i / channels / rows.pixels][i % channels * binning.slots() + slot];
      }
      on_each_target([&] {
        const auto tallies = reduce({.spec = {type}, .channels = channels, .binning = &binning},
                                    values.data(), rows);
        CAPTURE(name_of(type), bins, channels, least, greatest);
        for (std::size_t row = 0; row < rows.count; ++row)
          REQUIRE((tallies[row].counts == expected[row]));
      });
    }
  });
}

TEST_CASE("the histogram of a colour image is that of its gray", "[kernels]") {
  const DType type = GENERATE(DType::u8, DType::u16, DType::f32);
  const GraySpec spec{
      .type = type,
      .channels = GENERATE(3, 4),
      .bgr = GENERATE(false, true),
      .weights = GENERATE(Weights::bt601(), Weights::linear(), Weights::custom(1, -0.5, 0.7))};
  const Rows rows{3, 10007};
  const std::size_t pixels = rows.count * rows.pixels;
  auto colour = random_bits<std::uint32_t>(pixels * spec.channels, 9);
  for (std::uint32_t& word : colour)
    word = type == DType::f32 ? (word & 0x00ffffffU) | 0x3f000000U : word;
  std::vector<std::byte> values(pixels * size_of(type));
  gray(spec, colour.data(), values.data(), pixels);
  const Binning binning(type, GENERATE(100, 65536));
  Reduction reduction{.spec = {type}, .binning = &binning};
  const auto expected = reduce(reduction, values.data(), rows);
  reduction.gray = spec;
  const auto fused = reduce(reduction, colour.data(), rows);
  for (std::size_t row = 0; row < rows.count; ++row)
    CHECK(fused[row].counts == expected[row].counts);
}

}  // namespace
}  // namespace grayhound::test
