#include <numeric>
#include <utility>

#include "engine/arrays/views.hpp"
#include "gpu/axis_teams.hpp"
#include "gpu/row_batches.hpp"
#include "grayhound/array.hpp"
#include "tests/support/catch.hpp"

// The Python package's tests cover the results in breadth. These cover what only C++ can ask.
namespace grayhound {
namespace {

TEST_CASE("arrays give the same sums on any number of threads", "[units]") {
  std::vector<std::int32_t> values(3'000'000);
  std::iota(values.begin(), values.end(), -1000);
  const ArrayView pixels{values.data(), DType::i32, {1'000'000, 3}};
  for (const unsigned threads : {1U, 2U, 7U}) {
    std::vector<std::int64_t> totals(3);
    sum(pixels, {totals.data(), DType::i64, {3}}, std::vector{0}, {.threads = threads});
    CHECK(totals ==
          std::vector<std::int64_t>{1'498'998'500'000, 1'498'999'500'000, 1'499'000'500'000});
    const std::vector<Stats> all = stats(pixels, std::vector{50.0}, {}, {.threads = threads});
    CHECK(all.at(0).sum.to_string() == "4496998500000");
    CHECK(all[0].percentiles == std::vector{1'498'999.5L});
  }
}

TEST_CASE("an array's strides need no alignment", "[units]") {
  std::vector<std::uint8_t> records(1 + 3 * 6, 1);
  const ArrayView field{records.data() + 1, DType::u16, {2, 3}, {9, 3}};
  std::vector<std::uint16_t> levels(2);
  gray(field, {levels.data(), DType::u16, {2}});
  CHECK(levels == std::vector<std::uint16_t>{257, 257});
  std::vector<std::int64_t> counts(4);
  histogram(field, {counts.data(), DType::i64, {2, 2}}, std::pair(0, 514), std::vector{-1});
  CHECK(counts == std::vector<std::int64_t>{0, 3, 0, 3});
}

TEST_CASE("an integer total that does not fit is marked", "[units]") {
  const std::uint64_t large = ~std::uint64_t{0};
  const ArrayView repeated{&large, DType::u64, {2}, {0}};
  std::int64_t total = 0;
  sum(repeated, {&total, DType::i64, {}});
  CHECK(total == kSumOverflow);
  CHECK(exact_sum(repeated).at(0).to_string() == "36893488147419103230");
}

TEST_CASE("every true byte of a boolean array counts as 1", "[units]") {
  const std::vector<std::uint8_t> bytes{255, 0, 2, 1};
  const ArrayView mask{.data = bytes.data(),
                       .type = DType::u8,
                       .shape = {9000, 4},
                       .strides = {0, 1},
                       .boolean = true};
  std::vector<std::int64_t> totals(9000);
  sum(mask, {totals.data(), DType::i64, {9000}}, std::vector{1});
  CHECK(totals == std::vector<std::int64_t>(9000, 3));
  const Stats all = stats(mask, std::vector{10.0, 90.0}).at(0);
  CHECK((all.sum.to_string() == "27000" && all.max == 1));
  CHECK(all.percentiles == std::vector{0.0L, 1.0L});
  CHECK_THROWS_AS(gray(mask, {totals.data(), DType::u8, {9000}}), std::invalid_argument);
}

TEST_CASE("statistics in arrays equal those in a list, on any number of threads", "[units]") {
  constexpr std::int64_t kRows = 40'000, kColumns = 70;
  std::vector<float> values(kRows * kColumns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 1 / static_cast<float>(i % 9973);
  const ArrayView matrix{values.data(), DType::f32, {kRows, kColumns}};
  for (const int axis : {0, 1}) {
    const std::vector<Stats> expected = stats(matrix, {}, std::vector{axis}, {.threads = 1});
    const auto size = static_cast<std::int64_t>(expected.size());
    std::vector<std::int64_t> counts(3 * size);
    std::vector<double> figures(5 * size);
    const auto counted = [&](int i) {
      return MutableArrayView{&counts[i * size], DType::i64, {size}};
    };
    const auto found = [&](int i) {
      return MutableArrayView{&figures[i * size], DType::f64, {size}};
    };
    StatsArrays out{counted(0), counted(1), counted(2), found(0),
                    found(1),   found(2),   found(3),   found(4)};
    write_stats(matrix, out, std::vector{axis}, {.threads = 5});
    std::size_t wrong = 0;
    for (std::int64_t i = 0; i < size; ++i) {
      const Stats& one = expected[i];
      const bool same = std::cmp_equal(counts[i], one.count) &&
                        std::cmp_equal(counts[2 * size + i], one.inf) && figures[i] == one.min &&
                        figures[size + i] == one.max &&
                        figures[2 * size + i] == one.sum.to_double() &&
                        figures[3 * size + i] == one.mean && figures[4 * size + i] == one.std;
      wrong += same ? 0 : 1;
    }
    CHECK(wrong == 0);
    out.mean = counted(0);
    CHECK_THROWS_AS(write_stats(matrix, out, std::vector{axis}), std::invalid_argument);
  }
}

TEST_CASE("a GPU's teams fit its warps, and step to each member's next element", "[units]") {
  const auto shape = GENERATE(engine::Shape{3, 5, 7}, engine::Shape{256, 64, 3136},
                              engine::Shape{100'000, 2, 3}, engine::Shape{2, 500'000, 31});
  const auto axes = GENERATE(std::vector{0}, std::vector{1}, std::vector{2}, std::vector{0, 2});
  const std::size_t resident_threads = GENERATE(1024, 100'000);
  const float unread = 0;
  engine::Shape kept;
  const AxisWalk walk(engine::reduction_layout({&unread, DType::f32, shape}, axes, kept));
  const gpu::Teams teams = gpu::teams_for(walk, walk.results.size(), {resident_threads, 128, 600});
  CHECK(teams.size % teams.in_warp == 0);
  CHECK((teams.in_warp == 1 || 32 % (teams.in_warp * teams.neighbours) == 0));

  const gpu::MemberSteps steps = gpu::steps_for(walk.pixels, teams.size);
  std::size_t position = 0, misplaced = 0;
  std::ptrdiff_t offset = 0;
  for (std::size_t pixel = 0; pixel < steps.end; pixel += steps.pixels) {
    misplaced += offset != walk.pixels.offset_of(pixel) ? 1 : 0;
    const bool wraps = position >= steps.wrap_position;
    offset += wraps ? steps.wrapping_bytes : steps.bytes;
    position = wraps ? position - steps.wrap_position : position + steps.positions;
  }
  CHECK(misplaced == 0);
}

TEST_CASE("an exception from the poll ends a call that would take days", "[units]") {
  const float one = 1;
  const ArrayView endless{&one, DType::f32, {1LL << 50}, {0}};
  for (const unsigned threads : {1U, 3U}) {
    int polls = 0;
    const auto poll = [&] {
      if (++polls == 2) throw std::range_error("interrupted");
    };
    CHECK_THROWS_AS(exact_sum(endless, {}, {.threads = threads, .poll = poll}), std::range_error);
  }
}

TEST_CASE("statistics of parts merge into those of the whole", "[units]") {
  const std::vector<double> values{1e300, -3, std::numeric_limits<double>::infinity(), -1e300, 7};
  const auto of = [&](std::size_t first, std::int64_t count, std::span<const double> percents) {
    return stats({&values[first], DType::f64, {count}}, percents).at(0);
  };
  Stats total;
  total += of(0, 2, {});
  total += of(2, 3, {});
  CHECK((total.count == 4 && total.inf == 1 && total.min == -1e300 && total.max == 1e300));
  CHECK((total.sum.to_string() == "4" && total.mean == 1 && !total.integers));
  CHECK(total.std == of(0, 5, {}).std);
  CHECK_THROWS_AS(total += of(0, 2, std::vector{50.0}), std::invalid_argument);
  CHECK_THROWS_AS(total += Stats{.count = 1}, std::invalid_argument);
}

TEST_CASE("malformed views are refused", "[units]") {
  const float value = 0;
  for (const ArrayView& view :
       {ArrayView{nullptr, DType::f32, {1}}, ArrayView{&value, DType::f32, {-1}},
        ArrayView{&value, DType::f32, {1, 1}, {4}},
        ArrayView{&value, DType::f32, {1LL << 40, 1LL << 40}},
        ArrayView{&value, static_cast<DType>(99), {1}}})
    CHECK_THROWS_AS(exact_sum(view), std::invalid_argument);
  CHECK_THROWS_AS(exact_sum({&value, DType::f32, {1}}, std::vector{0, -1}), std::invalid_argument);
}

TEST_CASE("the GPU reads trailing axes and channels in place, each element once", "[units]") {
  struct Case {
    engine::Shape shape;
    std::vector<int> axes;
    /// Element i belongs to result i / run % results, for one of a pixel's `channels`.
    std::size_t run, channels;
  };
  for (const auto& [shape, axes, run, channels] :
       {Case{{70'000, 5}, {1}, 5, 1}, Case{{22'000, 3, 1024}, {0, 2}, 1024, 1},
        Case{{9, 20, 30, 3}, {1, 2}, 1800, 3}, Case{{9, 20, 30, 3}, {0, 1, 2}, 16'200, 3}}) {
    engine::Shape kept;
    const std::uint8_t unread = 0;
    const ReductionLayout layout =
        engine::reduction_layout({&unread, DType::u8, shape}, axes, kept);
    const gpu::RowBatches batches(layout);
    REQUIRE(batches.gather_bytes() == 0);
    REQUIRE(layout.pixel_bytes() == channels);
    std::size_t next = 0, misplaced = 0;
    for (const gpu::RowBatch& batch : batches.all()) {
      for (const auto& [offset, rows] : batches.runs_of(batch)) {
        REQUIRE((offset == next && rows.count <= Rows::kMost && rows.pixels * channels == run));
        for (std::size_t row = 0; row < rows.count; ++row, next += run)
          misplaced += batch.first + row % rows.period != next / run % layout.rows.size() ? 1 : 0;
      }
    }
    CHECK(misplaced == 0);
    CHECK(next == layout.results() * layout.pixels.size());
  }
}

}  // namespace
}  // namespace grayhound
