#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  grayhound::test::fuzz(GRAYHOUND_FUZZ_TARGET, {data, size});
  return 0;
}
