#include <algorithm>

#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

template <class T>
constexpr DType kTypeOf = sizeof(T) == 4 ? DType::f32 : DType::f64;

template <class T>
Accumulator sum_of(const std::vector<T>& values) {
  return sum({.type = kTypeOf<T>}, values.data(), values.size());
}

/// The exact sum, as a multiple of 2^exponent.
Accumulator scaled(__int128_t multiple, int exponent) {
  Accumulator total;
  total.add(static_cast<std::int64_t>(multiple >> 64), exponent + 64);
  total.add(static_cast<std::int64_t>(multiple >> 32 & 0xffffffff), exponent + 32);
  total.add(static_cast<std::int64_t>(multiple & 0xffffffff), exponent);
  return total;
}

TEMPLATE_TEST_CASE("sums equal 128-bit integer arithmetic", "[kernels]", float, double) {
  using Limits = std::numeric_limits<TestType>;
  std::mt19937_64 random(Limits::digits);
  for (const int spread : {0, 15, 22, 23, 50}) {
    // From the subnormals to the largest numbers.
    for (const int base : {Limits::min_exponent - Limits::digits, -30,
                           Limits::max_exponent - Limits::digits - spread}) {
      for (const std::size_t size : kSizes) {
        const std::size_t offset = random() % 4;
        std::vector<TestType> values(size + offset, 1);
        __int128_t exact = 0;
        for (std::size_t i = offset; i < values.size(); ++i) {
          const std::int64_t mantissa =
              static_cast<std::int64_t>(random() >> (64 - Limits::digits)) *
              (random() % 4 == 0 ? -1 : 1);
          const auto shift = static_cast<int>(random() % (spread + 1));
          values[i] = std::ldexp(static_cast<TestType>(mantissa), base + shift);
          exact += mantissa * (__int128_t{1} << shift);
        }
        on_each_target([&] {
          CAPTURE(spread, base, size, offset);
          const Accumulator total = sum({.type = kTypeOf<TestType>}, values.data() + offset, size);
          REQUIRE(total.to_decimal() == scaled(exact, base).to_decimal());
          REQUIRE(total.to_double() == std::ldexp(static_cast<double>(exact), base));
          REQUIRE(std::cmp_equal(total.count, size));
        });
      }
    }
  }
}

TEMPLATE_TEST_CASE("values of every size cancel to the last bit", "[kernels]", float, double) {
  auto values = random_bits<TestType>(1'200'000, 7);
  std::erase_if(values, [](TestType value) { return !std::isfinite(value); });
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  values.push_back(std::numeric_limits<TestType>::denorm_min());
  on_each_target([&] { CHECK(sum_of(values).to_double() == values.back()); });
}

TEST_CASE("a lane that is filled to the brim does not round", "[kernels]") {
  // Blocks of the largest mantissa, with one odd value at the edge of what a double could hold.
  for (int gap = 12; gap <= 30; ++gap) {
    std::vector<float> values(1 << 16, 0xffffff);
    for (std::size_t i = 0; i < values.size(); i += 2048) values[i] = std::ldexp(0x800001, -gap);
    const __int128_t exact =
        (__int128_t{0xffffff} * (65536 - 32) << gap) + __int128_t{0x800001} * 32;
    on_each_target([&] { CHECK(sum_of(values).to_decimal() == scaled(exact, -gap).to_decimal()); });
  }
}

TEMPLATE_TEST_CASE("a sum does not depend on where its data is cut", "[kernels]", float, double) {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  // Stretches of close exponents, with leaps between them, take every path in turn.
  std::vector<TestType> values;
  __int128_t exact = 0;
  while (values.size() < 600'000) {
    const auto shift = static_cast<int>(random() % 70);
    for (std::size_t left = random() % 200'000; left > 0; --left) {
      const auto mantissa = static_cast<std::int64_t>(random()) >> 40;
      values.push_back(std::ldexp(static_cast<TestType>(mantissa), shift - 50));
      exact += mantissa * (__int128_t{1} << shift);
    }
  }
  on_each_target([&] {
    Accumulator total;
    for (std::size_t done = 0, size = 0; done < values.size(); done += size) {
      size = std::min(random() % (1U << random() % 20), values.size() - done);
      total += sum({.type = kTypeOf<TestType>}, &values[done], size);
    }
    CHECK(total.to_decimal() == scaled(exact, -50).to_decimal());
    CHECK(sum_of(values).to_decimal() == total.to_decimal());
  });
}

TEST_CASE("sums worked out on paper", "[kernels]") {
  on_each_target([] {
    CHECK(sum_of(std::vector<float>{1e30F, 1, -1e30F}).to_decimal() == "1");
    CHECK(sum_of(std::vector<float>(1 << 20, 0.1F)).to_decimal() == "104857.6015625");
    // Ties go to even, and anything beyond a tie goes up.
    CHECK(sum_of(std::vector<float>{0x1p53F, 1}).to_double() == 0x1p53);
    CHECK(sum_of(std::vector<float>{0x1p53F, 3}).to_double() == 0x1p53 + 4);
    CHECK(sum_of(std::vector<float>{-0x1p53F, -1, -0x1p-149F}).to_double() == -0x1p53 - 2);
    // Rounding to a double first would make this a tie.
    CHECK(sum_of(std::vector<float>{0x1p24F, 1, 0x1p-60F}).to_float() == 0x1p24F + 2);
    constexpr double kMost = std::numeric_limits<double>::max();
    CHECK(sum_of(std::vector<double>{kMost, kMost, -kMost}).to_double() == kMost);
    CHECK(std::isinf(sum_of(std::vector<double>{kMost, 0x1p970}).to_double()));
  });
}

TEMPLATE_TEST_CASE("NaN, infinities and fill values are counted apart", "[kernels]", float,
                   double) {
  using Limits = std::numeric_limits<TestType>;
  std::vector<TestType> values(30081, 2);
  values[5] = values[30080] = Limits::infinity();
  on_each_target([&] { CHECK(sum_of(values).to_decimal() == "inf"); });
  values[2048] = -Limits::infinity();
  on_each_target([&] { CHECK(sum_of(values).to_decimal() == "nan"); });
  std::fill_n(&values[7000], 100, Limits::quiet_NaN());
  std::fill_n(&values[20000], 50, 3);
  std::fill_n(&values[30000], 7, 0);
  on_each_target([&] {
    Accumulator total = sum(sum_skipping(kTypeOf<TestType>, "3"), values.data(), values.size());
    CHECK(std::tuple(total.count, total.nans, total.positive_infinities,
                     total.negative_infinities) == std::tuple(30031, 100, 2, 1));
    total.nans = total.positive_infinities = total.negative_infinities = 0;
    CHECK(total.to_double() == 2 * (30031 - 103 - 7));
    CHECK(sum(sum_skipping(kTypeOf<TestType>, "0"), values.data(), values.size()).count ==
          30081 - 7);
    CHECK(sum(sum_skipping(kTypeOf<TestType>, "-inf"), values.data(), values.size())
              .negative_infinities == 0);
  });
}

TEST_CASE("every finite half and bfloat has its value", "[kernels]") {
  for (const auto& [type, fraction_bits, bias] :
       {std::tuple{DType::f16, 10, 15}, {DType::bf16, 7, 127}}) {
    std::vector<std::uint16_t> patterns;
    Accumulator expected;
    for (int bits = 0; bits < (2 * bias + 1) << fraction_bits; ++bits) {
      const int field = bits >> fraction_bits;
      const int mantissa = bits % (1 << fraction_bits) + (field > 0 ? 1 << fraction_bits : 0);
      patterns.push_back(bits % 3 == 0 ? bits | 0x8000 : bits);
      expected.add(bits % 3 == 0 ? -mantissa : mantissa, std::max(field, 1) - bias - fraction_bits);
    }
    on_each_target([&, spec = SumSpec{type}] {
      CHECK(sum(spec, patterns.data(), patterns.size()).to_decimal() == expected.to_decimal());
    });
  }
}

TEST_CASE("halves and bfloats of any spread equal 128-bit integer arithmetic", "[kernels]") {
  const auto [type, fraction_bits, bias] =
      GENERATE(std::tuple{DType::f16, 10, 15}, std::tuple{DType::bf16, 7, 127});
  const int spread = std::min(GENERATE(0, 20, 38, 39, 40, 41, 60), 2 * bias);
  const int lowest = GENERATE(0, 1) * (2 * bias - spread);
  std::mt19937_64 random(spread);
  std::vector<std::uint16_t> patterns(30081);
  __int128_t exact = 0;
  for (std::size_t i = 1; i < patterns.size(); ++i) {
    // Most values are large and positive, which fills the lanes to the brim.
    const bool rare = random() % 64 == 0;
    const int field = lowest + (rare ? static_cast<int>(random() % (spread + 1)) : spread);
    const int fraction = static_cast<int>(random() % (1U << fraction_bits));
    const int sign = rare && random() % 2 == 0 ? -1 : 1;
    patterns[i] = (sign < 0 ? 0x8000 : 0) | field << fraction_bits | fraction;
    const int mantissa = fraction + (field > 0 ? 1 << fraction_bits : 0);
    exact += __int128_t{sign} * mantissa * (__int128_t{1} << (std::max(field, 1) - lowest));
  }
  const std::string expected = scaled(exact, lowest - bias - fraction_bits).to_decimal();
  const SumSpec spec{type};
  CAPTURE(name_of(spec.type), spread, lowest);
  on_each_target([&] { CHECK(sum(spec, &patterns[1], 30080).to_decimal() == expected); });

  const int infinity = (2 * bias + 1) << fraction_bits;
  patterns[700] = infinity;
  patterns[9000] = 0x8000 | infinity;
  patterns[20000] = infinity + 1;
  on_each_target([&] {
    const Accumulator total = sum(spec, &patterns[1], 30080);
    CHECK(std::tuple(total.nans, total.positive_infinities, total.negative_infinities) ==
          std::tuple(1, 1, 1));
  });
}

TEST_CASE("integers of every type are summed in full", "[kernels]") {
  const DType type = GENERATE(DType::u8, DType::i8, DType::u16, DType::i16, DType::u32, DType::i32,
                              DType::u64, DType::i64);
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      auto values = random_bits<T>(100001, 8);
      std::fill_n(&values[1000], 9000, std::numeric_limits<T>::max());
      const T fill = values[77];
      __int128_t exact = 0;
      for (std::size_t i = 1; i < values.size(); ++i) exact += values[i];
      const auto fills = std::count(values.begin() + 1, values.end(), fill);
      on_each_target([&] {
        CHECK(sum({type}, &values[1], 100000).to_decimal() == scaled(exact, 0).to_decimal());
        const Accumulator rest = sum(sum_skipping(type, std::to_string(fill)), &values[1], 100000);
        CHECK(rest.to_decimal() == scaled(exact - __int128_t{fill} * fills, 0).to_decimal());
        CHECK(rest.count == 100000 - fills);
      });
    }
  });
}

}  // namespace
}  // namespace grayhound::test
