#include <cstdio>
#include <cstdlib>
// jpeglib.h needs <cstdio> first.
#include <jpeglib.h>

#include "core/dispatch.hpp"
#include "io/formats/jpeg/reader.hpp"

// Lets tests see which JPEG codec the real program uses, on each SIMD target. PROBE_SIMD_TARGET
// names the target, and with PROBE_ANY_SIZE our decoder takes even the smallest pictures. The
// linker sends two of libjpeg's calls to the functions below, which tell of them.
namespace {

[[maybe_unused]] const bool kIsSetUp = [] {
  using namespace grayhound::cpu;
  const char* const wanted = std::getenv("PROBE_SIMD_TARGET");
  for (const SimdTarget target : supported_targets()) {
    if (wanted != nullptr && name_of(target) == wanted) current_target() = target;
  }
  if (std::getenv("PROBE_ANY_SIZE") != nullptr) grayhound::io::jpeg::least_own_pixels = 0;
  return true;
}();

void tell(const char* line) {
  if (std::fputs(line, stderr) < 0) std::abort();
}

}  // namespace

extern "C" {

boolean __real_jpeg_start_decompress(j_decompress_ptr state);
void __real_jpeg_start_compress(j_compress_ptr state, boolean writes_tables);

boolean __wrap_jpeg_start_decompress(j_decompress_ptr state) {
  tell("probe: libjpeg decodes\n");
  return __real_jpeg_start_decompress(state);
}

void __wrap_jpeg_start_compress(j_compress_ptr state, boolean writes_tables) {
  tell("probe: libjpeg encodes\n");
  __real_jpeg_start_compress(state, writes_tables);
}
}
