#include <cstdlib>
#include <iostream>

#define CATCH_CONFIG_RUNNER
#include "core/error.hpp"
#include "gpu/gpu.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

int main(int argc, char** argv) try {
  if (grayhound::test::on_gpu()) grayhound::gpu::start(0);
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
} catch (const grayhound::DeviceError& error) {
  const char* const required = std::getenv("GRAYHOUND_REQUIRE_GPU");
  const bool fails = required != nullptr && std::string_view(required) == "1";
  std::cerr << (fails ? "FAILED: " : "SKIPPED: ") << error.what() << '\n';
  return fails ? 1 : 77;
} catch (...) {
  return 1;
}
