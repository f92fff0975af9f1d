#include <algorithm>

#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

constexpr int kThreads = 256;
constexpr std::size_t kMostBlocks = 0x7fffffff;

/// A run of pixels that moves in 16-byte loads and stores.
template <class T, int Channels>
struct Run {
  static constexpr int kPixels = 16 / sizeof(T);
  T samples[kPixels * Channels];
};

/// One run a thread, for memory aligned to 16 bytes. The thread after the last takes the rest.
template <class T, Formula F, int In, int Out>
__global__ void __launch_bounds__(kThreads)
    gray_runs(const T* __restrict__ in, T* __restrict__ out, std::size_t pixels, GraySpec spec,
              const std::uint32_t* table) {
  constexpr int kPixels = Run<T, In>::kPixels;
  const std::size_t first = (std::size_t{blockIdx.x} * kThreads + threadIdx.x) * kPixels;
  if (first + kPixels > pixels) {
#pragma unroll 1
    for (std::size_t i = first; i < pixels; ++i) {
      gray_pixel<F, In, Out>(in + i * In, out + i * Out, spec, table);
    }
    return;
  }
  uint4 loaded[In];
#pragma unroll
  for (int i = 0; i < In; ++i)
    loaded[i] = __ldg(reinterpret_cast<const uint4*>(in + first * In) + i);
  Run<T, In> colour;
  Run<T, Out> gray;
  memcpy(&colour, loaded, sizeof colour);
#pragma unroll
  for (int i = 0; i < kPixels; ++i) {
    gray_pixel<F, In, Out>(colour.samples + i * In, gray.samples + i * Out, spec, table);
  }
  uint4 stored[Out];
  memcpy(stored, &gray, sizeof gray);
#pragma unroll
  for (int i = 0; i < Out; ++i) reinterpret_cast<uint4*>(out + first * Out)[i] = stored[i];
}

/// For any alignment, and for linear light, which arithmetic bounds and memory does not.
template <class T, Formula F, int In, int Out>
__global__ void __launch_bounds__(kThreads)
    gray_singly(const T* __restrict__ in, T* __restrict__ out, std::size_t pixels, GraySpec spec,
                const std::uint32_t* table) {
  for (std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::size_t{gridDim.x} * kThreads) {
    gray_pixel<F, In, Out>(in + i * In, out + i * Out, spec, table);
  }
}

/// One run a thread, for planes that are whole runs and aligned to 16 bytes. The grid's y is the
/// image.
template <class T>
__global__ void __launch_bounds__(kThreads)
    gray_planes(const std::byte* __restrict__ in, std::ptrdiff_t image_stride,
                std::ptrdiff_t channel_stride, std::size_t runs, uint4* __restrict__ out,
                GraySpec spec) {
  const std::size_t run = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (run >= runs) return;
  in += std::ptrdiff_t{blockIdx.y} * image_stride;
  Run<T, 1> planes[3], gray;
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const auto* plane =
        reinterpret_cast<const uint4*>(in + (spec.bgr ? 2 - i : i) * channel_stride);
    planes[i] = bits_as<Run<T, 1>>(__ldg(plane + run));
  }
#pragma unroll
  for (int i = 0; i < Run<T, 1>::kPixels; ++i) {
    gray.samples[i] = luma<Formula::convex>(planes[0].samples[i], planes[1].samples[i],
                                            planes[2].samples[i], spec.weights, nullptr);
  }
  out[blockIdx.y * runs + run] = bits_as<uint4>(gray);
}

template <class T, Formula F>
__global__ void __launch_bounds__(kThreads)
    gray_strided(const __grid_constant__ ImageLayout image, std::size_t pixels,
                 SampleOf<T>* __restrict__ out, GraySpec spec, const std::uint32_t* table) {
  for (std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::size_t{gridDim.x} * kThreads) {
    const std::byte* const pixel = image.data + image.pixels.offset_of(i);
    SampleOf<T> samples[3], gray;
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      samples[j] = static_cast<SampleOf<T>>(
          widen(*reinterpret_cast<const T*>(pixel + j * image.channel_stride)));
    }
    gray_pixel<F, 3, 1>(samples, &gray, spec, table);
    out[i] = gray;
  }
}

/// Returns false, and launches nothing, if gray_planes() cannot take the image.
bool launch_planes(const GraySpec& spec, const ImageLayout& image, void* out, cudaStream_t stream) {
  const IndexSpace::Axis images =
      image.pixels.rank == 2 ? image.pixels.axes[0] : IndexSpace::Axis{1, 0};
  const std::size_t plane_bytes = image.pixels.inner().size * size_of(image.type);
  const std::uintptr_t places = reinterpret_cast<std::uintptr_t>(image.data) |
                                reinterpret_cast<std::uintptr_t>(out) | image.channel_stride |
                                images.stride | plane_bytes;
  if (!image.is_planar() || image.pixels.rank > 2 || places % 16 != 0 ||
      images.size > Rows::kMost || spec.weights.formula != Formula::convex)
    return false;
  const std::size_t runs = plane_bytes / 16;
  visit_sample_type(image.type, [&]<class T>(T) {
    launch(gray_planes<T>,
           {dim3(divide_up<std::size_t>(runs, kThreads), images.size), kThreads, stream},
           image.data, images.stride, image.channel_stride, runs, static_cast<uint4*>(out), spec);
  });
  return true;
}

// Up to here one pixel a thread is sooner done, because runs leave multiprocessors idle.
constexpr std::size_t kFewPixels = 1 << 16;

template <class T, Formula F, int In, int Out>
void launch_case(GrayCase<T, F, In, Out>, const GraySpec& spec, const std::uint32_t* table,
                 const void* in, void* out, std::size_t pixels, cudaStream_t stream) {
  auto* kernel = gray_singly<T, F, In, Out>;
  std::size_t blocks = std::min(divide_up<std::size_t>(pixels, kThreads), kMostBlocks);
  if constexpr (F != Formula::linear) {
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out);
    const auto run_blocks = divide_up<std::size_t>(pixels, kThreads * Run<T, In>::kPixels);
    if (addresses % 16 == 0 && pixels > kFewPixels && run_blocks <= kMostBlocks) {
      kernel = gray_runs<T, F, In, Out>;
      blocks = run_blocks;
    }
  }
  launch(kernel, {static_cast<unsigned>(blocks), kThreads, stream}, static_cast<const T*>(in),
         static_cast<T*>(out), pixels, spec, table);
}

}  // namespace

void launch_gray(const GraySpec& spec, const std::uint32_t* table, const void* in, void* out,
                 std::size_t pixels, cudaStream_t stream) {
  if (pixels == 0) return;
  visit_gray_case(spec,
                  [&](auto which) { launch_case(which, spec, table, in, out, pixels, stream); });
}

void launch_strided_gray(const GraySpec& spec, const std::uint32_t* table, const ImageLayout& image,
                         void* out, cudaStream_t stream) {
  if (launch_planes(spec, image, out, stream)) return;
  const std::size_t pixels = image.pixels.size();
  const std::size_t blocks = std::min(divide_up<std::size_t>(pixels, kThreads), kMostBlocks);
  visit_dtype(image.type, [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T> || (std::is_unsigned_v<T> && sizeof(T) <= 2)) {
      visit_formula(spec.weights.formula, [&](auto formula) {
        launch(gray_strided<T, decltype(formula)::value>,
               {static_cast<unsigned>(blocks), kThreads, stream}, image, pixels,
               static_cast<SampleOf<T>*>(out), spec, table);
      });
    }
  });
}

}  // namespace grayhound::gpu
