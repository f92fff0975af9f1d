#include <cstdlib>

#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const target = std::getenv("GRAYHOUND_FUZZ_TARGET");
  grayhound::test::fuzz(target != nullptr ? target : "", {data, size});
  return 0;
}
