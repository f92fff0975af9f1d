#pragma once

#include "gpu/batch/work.hpp"

namespace grayhound::gpu::batch {

/// Puts the bytes of a chunk's elements together again. The shuffle of HDF5 and Zarr stores all
/// first bytes, then all second ones, and so on.
struct Unshuffle : ThreadBlock<256> {
  using Item = Stream;
  struct Shared {};

  static constexpr std::uint32_t kPartBytes = 32768;

  static std::uint32_t parts(const Stream& stream) {
    return divide_up(stream.elements.size, kPartBytes);
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t part, const Settings&,
                                   Shared&) {
    switch (stream.element_bytes) {
      case 2: return join<std::uint16_t>(stream, part);
      case 4: return join<std::uint32_t>(stream, part);
      case 8: return join<std::uint64_t>(stream, part);
      default: return join<std::uint8_t>(stream, part);
    }
  }

  template <class Element>
  GRAYHOUND_SHARED static void join(const Stream& stream, std::uint32_t part) {
    constexpr std::uint32_t kCount = kPartBytes / sizeof(Element);
    const Slice<std::uint8_t> from = stream.bytes;
    const Slice<Element> to = stream.elements.as<Element>();
    for_each(least(kCount, to.size - part * kCount), [&](std::uint32_t i) {
      const std::uint32_t place = part * kCount + i;
      std::uint64_t element = 0;
      GRAYHOUND_UNROLL
      for (std::uint32_t k = 0; k < sizeof(Element); ++k)
        element |= std::uint64_t{from[k * to.size + place]} << 8 * k;
      to[place] = static_cast<Element>(element);
    });
  }
};

}  // namespace grayhound::gpu::batch
