#include <filesystem>

#include "io/file/input.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace grayhound::test {
namespace {

// A file is named for its target. pnm-no-pixels is no finding: it shows that the replay runs.
TEST_CASE("the saved fuzz inputs break no parser", "[units]") {
  std::size_t replayed = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/findings")) {
    const std::string name = entry.path().filename();
    CAPTURE(name);
    io::Input file(entry.path());
    CHECK_NOTHROW(fuzz(name.substr(0, name.find('-')), file.contents()));
    ++replayed;
  }
  CHECK(replayed > 0);
}

}  // namespace
}  // namespace grayhound::test
