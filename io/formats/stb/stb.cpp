#include "io/formats/stb/stb.hpp"

#include <utility>

namespace grayhound::io::stb {
namespace {

// What stb has allocated in this thread's current call. We leave its code by an exception when a
// file runs out, and free these then.
thread_local std::vector<Pixels> allocations;

void* allocate(std::size_t size) {
  // Zeroed, because stb leaves pixels unwritten where a file does not give them.
  return allocations.emplace_back(std::calloc(std::max<std::size_t>(size, 1), 1)).get();
}

Pixels take(void* memory) {
  const auto found = std::ranges::find(allocations, memory, &Pixels::get);
  return found == allocations.end() ? nullptr : std::move(*found);
}

[[maybe_unused]] void* reallocate(void* memory, std::size_t old_size, std::size_t size) {
  void* const moved = allocate(size);
  if (moved != nullptr && memory != nullptr)
    std::memcpy(moved, take(memory).get(), std::min(old_size, size));
  return moved;
}

}  // namespace
}  // namespace grayhound::io::stb

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_HDR
#define STBI_ONLY_PSD
#define STBI_ONLY_TGA
#define STBI_MALLOC(size) grayhound::io::stb::allocate(size)
#define STBI_REALLOC_SIZED(memory, old_size, size) \
  grayhound::io::stb::reallocate(memory, old_size, size)
#define STBI_FREE(memory) grayhound::io::stb::take(memory)
#define STBI_ASSERT(holds) \
  ((holds) ? void() : throw grayhound::FileError("the header is inconsistent"))
#include <stb_image.h>

namespace grayhound::io::stb {
namespace {

struct Source {
  Bytes rest;
  const char* look_ahead = nullptr;

  /// stb fills its look-ahead buffer first. That may come up short, but not empty; a read to any
  /// other place is for bytes that it needs.
  int read(char* to, std::size_t wanted) {
    if (look_ahead == nullptr) look_ahead = to;
    const std::size_t size = std::min(wanted, rest.size());
    if (to == look_ahead ? size == 0 : size < wanted) throw_truncated();
    std::memcpy(to, rest.data(), size);
    rest = rest.subspan(size);
    return static_cast<int>(size);
  }
};

constexpr stbi_io_callbacks kCallbacks{
    [](void* source, char* to, int size) { return static_cast<Source*>(source)->read(to, size); },
    [](void* source, int size) {
      Bytes& rest = static_cast<Source*>(source)->rest;
      rest = rest.subspan(std::min<std::size_t>(size, rest.size()));
    },
    // Never at the end: stb would take that for a clean one, and stop without a word.
    [](void*) { return 0; },
};

}  // namespace

Pixels decode(Bytes file, ImageInfo& info, int channels) {
  const std::unique_ptr<std::vector<Pixels>, decltype([](auto* list) { list->clear(); })> cleaner(
      &allocations);
  Source source{file};
  int width = 0;
  int height = 0;
  int stored = 0;
  const auto load = [&](auto function) -> void* {
    return function(&kCallbacks, &source, &width, &height, &stored, channels);
  };
  Pixels pixels = take(info.type == DType::u8    ? load(stbi_load_from_callbacks)
                       : info.type == DType::u16 ? load(stbi_load_16_from_callbacks)
                                                 : load(stbi_loadf_from_callbacks));
  if (!pixels) {
    const char* const reason = stbi_failure_reason();
    const bool has_reason = reason != nullptr && reason[0] != '\0';
    throw FileError(std::string("cannot decode: ") + (has_reason ? reason : "damaged"));
  }
  if (std::cmp_not_equal(width, info.width) || std::cmp_not_equal(height, info.height)) {
    throw FileError("the header is inconsistent");
  }
  info.channels = channels != 0 ? channels : stored;
  return pixels;
}

}  // namespace grayhound::io::stb
