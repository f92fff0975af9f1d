#include "gpu/jpeg/nvjpeg.hpp"

#include <dlfcn.h>

#include <string>

#include "core/error.hpp"
#include "core/jpeg_engine.hpp"

namespace grayhound::gpu {
namespace {

/// The library stays loaded for good, as CUDA does.
void* open_library() {
  const std::string name = "libnvjpeg.so." + std::to_string(NVJPEG_VER_MAJOR);
  for (const char* const folder : {"", "/usr/local/cuda/lib64/", GRAYHOUND_NVJPEG_FOLDER "/"}) {
    if (void* const library = ::dlopen((folder + name).c_str(), RTLD_LAZY | RTLD_LOCAL))
      return library;
  }
  throw NoJpegEngine(name + " is not installed");
}

Nvjpeg load() {
  void* const library = open_library();
  const auto find = [&](const char* name) {
    void* const symbol = ::dlsym(library, name);
    if (symbol == nullptr) throw NoJpegEngine(std::string("nvJPEG lacks ") + name);
    return symbol;
  };
#define GRAYHOUND_FIND(name) reinterpret_cast<decltype(&nvjpeg##name)>(find("nvjpeg" #name)),
  return {GRAYHOUND_NVJPEG_FUNCTIONS(GRAYHOUND_FIND)};
#undef GRAYHOUND_FIND
}

}  // namespace

const Nvjpeg& nvjpeg() {
  static const Nvjpeg functions = load();
  return functions;
}

void check(nvjpegStatus_t status, const char* action) {
  if (status == NVJPEG_STATUS_SUCCESS) return;
  const std::string reason = status == NVJPEG_STATUS_ALLOCATOR_FAILURE
                                 ? "out of memory"
                                 : "nvJPEG error " + std::to_string(status);
  throw DeviceError(std::string("cannot ") + action + ": " + reason);
}

}  // namespace grayhound::gpu
