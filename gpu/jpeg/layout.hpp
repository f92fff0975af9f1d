#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/jpeg/stages.hpp"

// Where everything of a batch lies in device memory.
namespace grayhound::gpu::jpeg {

/// Hands out memory in order. Without a base, it only measures.
class Region {
 public:
  static constexpr std::size_t kAlignment = 128;

  static std::size_t aligned(std::size_t bytes) {
    return divide_up(bytes, kAlignment) * kAlignment;
  }

  template <class T>
  Slice<T> take(std::size_t count) {
    std::byte* const start = base != nullptr ? base + size : nullptr;
    size += aligned(count * sizeof(T));
    return {reinterpret_cast<T*>(start), static_cast<std::uint32_t>(count)};
  }

  std::byte* base = nullptr;
  std::size_t size = 0;
};

/// In the order of their addresses.
struct Regions {
  Region data;          ///< Uploaded.
  Region descriptors;   ///< Uploaded.
  Region results;       ///< Cleared, and downloaded.
  Region coefficients;  ///< Cleared.
  Region scratch;
  Region encoded;  ///< Downloaded, as far as it was used.

  [[nodiscard]] std::size_t size() const;
};

/// Whether a picture's pixels are so few that they come back in one copy with all the counts.
bool returns_with_results(const JpegTask& task);

/// The sizes of an empty batch's regions, and of those with one picture more.
Regions measure();
Regions measure(Regions sizes, const JpegTask& task, const JpegRequest& request);

struct Layout {
  Regions regions;
  Work work;
  std::vector<Picture> pictures;  ///< The host's copy.
};

/// Places a batch of these `sizes` at `device`, and writes its descriptors to `descriptors`.
Layout lay_out(std::span<const JpegTask> tasks, const JpegRequest& request, const Regions& sizes,
               std::byte* device, std::byte* descriptors);

}  // namespace grayhound::gpu::jpeg
