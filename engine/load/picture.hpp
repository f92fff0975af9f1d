// Decodes one input on the CPU, into the upright pixels that a program reads. An 8-bit picture has
// Pillow's pixels, so its profile and its tags are ignored. Deeper pictures are scaled, and
// measurements, linear light and HDR look as they do in the output of gray.
#pragma once

#include <memory>

#include "core/tensor.hpp"
#include "engine/run/worker.hpp"

namespace grayhound::engine {

struct Picture {
  Pixels pixels;
  std::uint32_t width = 0, height = 0;
  std::shared_ptr<std::byte> memory;  ///< This holds the pixels, on the host or on a GPU.

  [[nodiscard]] std::size_t count() const { return std::size_t{width} * height; }
  [[nodiscard]] std::size_t bytes() const {
    return count() * pixels.channels * size_of(pixels.type);
  }
};

/// Gives host memory that is not cleared.
std::shared_ptr<std::byte> allocate_pixels(std::size_t bytes);

/// Gives the size of the upright result, without any pixels.
Picture picture_in(const Frame& frame, DType type, int channels);

/// Reads the first page. `framing` takes the place of the request's. Throws FileError.
Picture decode_picture(const Request& request, const Framing& framing, const TensorFormat& tensor,
                       const Job& job, io::Input& input, Worker& worker);

}  // namespace grayhound::engine
