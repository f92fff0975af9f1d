// Ends a run of the GPU tests before it starts, where there is no GPU.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/support/devices.hpp"

namespace grayhound::test {
namespace {

/// This asks the driver, so that no fault of the product's can make the tests skip.
bool driver_has_a_gpu() {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const init = driver != nullptr ? dlsym(driver, "cuInit") : nullptr;
  return init != nullptr && reinterpret_cast<int (*)(unsigned)>(init)(0) == 0;
}

// It runs before main(), because Catch2's own main() is compiled already and ours would take long.
[[gnu::constructor]] void check_gpu() {
  if (!on_gpu() || (GRAYHOUND_HAVE_CUDA != 0 && driver_has_a_gpu())) return;
  const char* const required = std::getenv("GRAYHOUND_REQUIRE_GPU");
  const bool fails = required != nullptr && std::string_view(required) == "1";
  std::puts(fails ? "FAILED: there is no GPU, or no GPU support"
                  : "SKIPPED: there is no GPU, or no GPU support");
  std::exit(fails ? 1 : 77);
}

}  // namespace
}  // namespace grayhound::test
