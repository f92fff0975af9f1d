#include <sys/mman.h>

#include <cfenv>
#include <cmath>
#include <limits>

#include "grayhound/host.hpp"
#include "tests/support/catch.hpp"

namespace grayhound {
namespace {

TEST_CASE("the host calls give the documented values", "[units]") {
  const std::array<std::uint16_t, 8> colour{65535, 0, 0, 9, 0, 65535, 0, 9};
  std::array<std::uint16_t, 2> pixels{};
  gray(colour, pixels, Pixel::bgra);
  CHECK(pixels == std::array<std::uint16_t, 2>{7470, 38469});

  Histogram counts = histogram(std::array<std::uint8_t, 3>{7, 7, 255});
  counts += counts;
  CHECK(counts.counts[7] == 4);
  CHECK(counts.counts[255] == 2);

  ExactSum total;
  CHECK(total.to_string() == "0");
  total += sum(std::array{0.5F, -1e30F});
  total += sum(std::array{static_cast<double>(1e30F), -0.875});
  CHECK(total.to_string() == "-0.375");
  CHECK(total.to_float() == -0.375F);
  CHECK(total.count() == 4);
}

TEST_CASE("bad host arguments are refused", "[units]") {
  std::array<float, 12> memory{};
  const std::span all(memory);
  CHECK_THROWS_WITH(gray(all.first(7), all.last(2)),
                    "grayhound: 2 gray pixels need 6 colour samples, not 7");
  CHECK_THROWS_AS(gray(all, all.last(4)), std::invalid_argument);
}

TEST_CASE("the caller's rounding mode changes nothing and is kept", "[units]") {
  const std::array colour{0.1F, 0.7F, 0.3F};
  std::array<float, 1> nearest{}, upward{};
  gray(colour, nearest);
  REQUIRE(std::fesetround(FE_UPWARD) == 0);
  gray(colour, upward);
  const std::string total = sum(std::array{1.0, 0x1p-200, -1.0, -0x1p-200}).to_string();
  const int mode = std::fegetround();
  REQUIRE(std::fesetround(FE_TONEAREST) == 0);
  CHECK(upward == nearest);
  CHECK(total == "0");
  CHECK(mode == FE_UPWARD);
}

TEST_CASE("a sum is rounded to nearest in any mode", "[units]") {
  constexpr float kMost = std::numeric_limits<float>::max();
  const ExactSum total = sum(std::array{kMost, kMost});
  REQUIRE(std::fesetround(FE_TOWARDZERO) == 0);
  const float rounded = total.to_float();
  REQUIRE(std::fesetround(FE_TONEAREST) == 0);
  CHECK(std::isinf(rounded));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("the host kernels go past 2^32 elements", "[units]") {
  constexpr std::size_t kSize = (std::size_t{1} << 32) + 1;
  // Pages that are only read all share the system's one page of zeros.
  void* const memory = mmap(nullptr, 4 * kSize, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  madvise(memory, 4 * kSize, MADV_HUGEPAGE);
  CHECK(histogram({static_cast<std::uint8_t*>(memory), kSize}).counts[0] == kSize);
  const std::span floats(static_cast<float*>(memory), kSize);
  floats.front() = 1;
  floats.back() = 2;
  CHECK(sum(floats).to_double() == 3);
  munmap(memory, 4 * kSize);
}
#endif

}  // namespace
}  // namespace grayhound
