#include "io/deflate/quick_deflater.hpp"

#include <random>
#include <set>

#include "tests/support/catch.hpp"

namespace grayhound::test {

TEST_CASE("the deflated bytes do not depend on where the deflater's memory lies", "[units]") {
  std::vector<io::deflating::QuickDeflater> deflaters(128);
  std::mt19937 random;
  for (int sample = 0; sample < 300; ++sample) {
    io::ByteVector data(600);
    for (std::uint8_t& byte : data) byte = random() % 4 == 0 ? random() % 3 : 0;
    // These are the filters of a picture that is one pixel wide.
    for (std::size_t i = 0; i < data.size(); i += 2) data[i] = 4;
    std::set<io::ByteVector> results;
    for (auto& deflater : deflaters) {
      const io::Bytes packed = deflater.compress(data, 2, true);
      results.emplace(packed.begin(), packed.end());
    }
    REQUIRE(results.size() == 1);
  }
}

}  // namespace grayhound::test
