#include <algorithm>

#include "core/one_channel.hpp"
#include "core/ordered_key.hpp"
#include "gpu/array_steps.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

constexpr unsigned kThreads = 256;

unsigned blocks_for(std::size_t items) {
  return static_cast<unsigned>(
      std::min<std::size_t>(divide_up<std::size_t>(items, kThreads), 1 << 20));
}

/// Before CUDA 12.1, a kernel's arguments may take 4,096 bytes.
struct Piece {
  static constexpr unsigned kWords = 1000;
  std::uint32_t words[kWords];
};

__global__ void __launch_bounds__(Piece::kWords)
    store(const __grid_constant__ Piece piece, std::uint32_t* to) {
  to[threadIdx.x] = piece.words[threadIdx.x];
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    gather(const __grid_constant__ ReductionLayout layout, std::size_t first_row,
           std::size_t row_pixels, std::size_t pixels, T* to) {
  for (std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::size_t{gridDim.x} * kThreads) {
    const auto* const pixel =
        reinterpret_cast<const T*>(layout.data + layout.rows.offset_of(first_row + i / row_pixels) +
                                   layout.pixels.offset_of(i % row_pixels));
    for (int channel = 0; channel < layout.channels; ++channel)
      to[i * layout.channels + channel] = pixel[channel];
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    pass_gray(const __grid_constant__ ImageLayout image, std::size_t pixels, SampleOf<T>* out) {
  for (std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::size_t{gridDim.x} * kThreads)
    out[i] = gray_of_one(*reinterpret_cast<const T*>(image.data + image.pixels.offset_of(i)));
}

}  // namespace

void launch_upload(std::span<const std::byte> bytes, void* to, cudaStream_t stream) {
  Piece piece{};
  for (std::size_t done = 0; done < bytes.size(); done += sizeof piece) {
    const std::size_t size = std::min(sizeof piece, bytes.size() - done);
    std::memcpy(&piece, bytes.data() + done, size);
    launch(store, {1, static_cast<unsigned>(size / 4), stream}, piece,
           static_cast<std::uint32_t*>(to) + done / 4);
  }
}

void launch_gather(const ReductionLayout& layout, std::size_t first_row, std::size_t rows, void* to,
                   cudaStream_t stream) {
  const std::size_t pixels = rows * layout.pixels.size();
  visit_dtype(layout.type, [&]<class T>(T) {
    launch(gather<KeyOf<T>>, {blocks_for(pixels), kThreads, stream}, layout, first_row,
           layout.pixels.size(), pixels, static_cast<KeyOf<T>*>(to));
  });
}

void launch_pass_gray(const ImageLayout& image, void* out, cudaStream_t stream) {
  const std::size_t pixels = image.pixels.size();
  visit_dtype(image.type, [&]<class T>(T) {
    launch(pass_gray<T>, {blocks_for(pixels), kThreads, stream}, image, pixels,
           static_cast<SampleOf<T>*>(out));
  });
}

}  // namespace grayhound::gpu
