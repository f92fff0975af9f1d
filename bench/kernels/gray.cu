#include <cmath>

#include "bench/kernels/harness.cuh"
#include "gpu/kernels.hpp"

#ifdef GRAYHOUND_HAVE_NPP
#include <nppi_color_conversion.h>
#endif

namespace grayhound::bench {
namespace {

template <class T>
__global__ void fill(T* data, std::size_t size) {
  const std::size_t i = thread_index();
  if (i >= size) return;
  const std::uint64_t word = random_at(i) >> 40;
  data[i] = std::is_integral_v<T> ? static_cast<T>(word) : static_cast<T>(word * 0x1p-24F);
}

/// The documented formula, written apart from core/luma.hpp.
template <class T>
__host__ __device__ T textbook(T red, T green, T blue) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>((9798U * red + 19235U * green + 3735U * blue + 16384) >> 15);
  } else {
    return fmaf(blue, 0.1140F, fmaf(green, 0.5870F, red * 0.2989F));
  }
}

template <class T>
__global__ void one_pixel_a_thread(const T* in, T* out, std::size_t pixels, int channels) {
  const std::size_t i = thread_index();
  if (i < pixels) out[i] = textbook(in[i * channels], in[i * channels + 1], in[i * channels + 2]);
}

__global__ void four_pixels_a_thread(const float4* in, float4* out, std::size_t groups) {
  const std::size_t i = thread_index();
  if (i >= groups) return;
  const float4 a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
  out[i] = {textbook(a.x, a.y, a.z), textbook(a.w, b.x, b.y), textbook(b.z, b.w, c.x),
            textbook(c.y, c.z, c.w)};
}

template <class T>
Launch npp([[maybe_unused]] const T* in, [[maybe_unused]] T* out, [[maybe_unused]] int side,
           [[maybe_unused]] int channels) {
#ifdef GRAYHOUND_HAVE_NPP
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0), "query the GPU");
  NppStreamContext context{};
  context.nMultiProcessorCount = device.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
  context.nSharedMemPerBlock = device.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = device.major;
  context.nCudaDevAttrComputeCapabilityMinor = device.minor;
  const auto convert = [&] {
    if constexpr (sizeof(T) == 1) {
      return channels == 3 ? nppiRGBToGray_8u_C3C1R_Ctx : nppiRGBToGray_8u_AC4C1R_Ctx;
    } else if constexpr (sizeof(T) == 2) {
      return channels == 3 ? nppiRGBToGray_16u_C3C1R_Ctx : nppiRGBToGray_16u_AC4C1R_Ctx;
    } else {
      return channels == 3 ? nppiRGBToGray_32f_C3C1R_Ctx : nppiRGBToGray_32f_AC4C1R_Ctx;
    }
  }();
  // NPP's offsets are 32-bit, so a larger image goes in bands.
  const int row_bytes = side * channels * static_cast<int>(sizeof(T));
  const int band = std::min(side, 0x7fffffff / row_bytes);
  return [=] {
    for (std::size_t row = 0; row < static_cast<std::size_t>(side); row += band) {
      const NppiSize size{side, std::min(band, side - static_cast<int>(row))};
      if (convert(in + row * side * channels, row_bytes, out + row * side, row_bytes / channels,
                  size, context) != NPP_SUCCESS) {
        throw std::runtime_error("NPP failed");
      }
    }
  };
#else
  return {};
#endif
}

template <class T>
void race_one(DType type, int channels, int side) {
  const std::size_t pixels = static_cast<std::size_t>(side) * side;
  // A copy of this many bytes moves as many as the kernel does.
  const std::size_t copied = pixels * (channels + 1) * sizeof(T) / 2;
  DeviceBuffer input, output;
  auto* const in = input.reserve<T>(pixels * channels * sizeof(T));
  auto* const out = output.reserve<T>(copied);
  fill<<<blocks_for(pixels * channels, 256), 256>>>(in, pixels * channels);

  std::vector<T> expected = download(in, pixels * channels);
  for (std::size_t i = 0; i < pixels; ++i) {
    expected[i] =
        textbook(expected[i * channels], expected[i * channels + 1], expected[i * channels + 2]);
  }
  expected.resize(pixels);
  const auto is_right = [&] { return download(out, pixels) == expected; };
  // NPP has weights and rounding of its own.
  const auto is_close = [&] {
    const double allowed = std::is_integral_v<T> ? 2 : 1e-3;
    const std::vector<T> got = download(out, pixels);
    return std::equal(got.begin(), got.end(), expected.begin(),
                      [&](double a, double b) { return std::abs(a - b) <= allowed; });
  };

  const GraySpec spec{.type = type, .channels = channels};
  Launch four_pixels;
  if (type == DType::f32 && channels == 3) {
    four_pixels = [&] {
      four_pixels_a_thread<<<blocks_for(pixels / 4, 1024), 1024>>>(
          input.data<float4>(), output.data<float4>(), pixels / 4);
    };
  }
  race(std::to_string(side) + "², " + std::string(name_of(type)) +
           (channels == 3 ? " RGB" : " RGBA"),
       {{"grayhound", [&] { gpu::launch_gray(spec, nullptr, in, out, pixels, nullptr); }, is_right},
        {"Copy", [&] { check(cudaMemcpyAsync(out, in, copied, cudaMemcpyDefault), "copy"); }, {}},
        {"NPP", npp(in, out, side, channels), is_close},
        {"One pixel a thread",
         [&] { one_pixel_a_thread<<<blocks_for(pixels, 256), 256>>>(in, out, pixels, channels); },
         is_right},
        {"Four pixels a thread", four_pixels, is_right}},
       out, pixels * sizeof(T));
}

}  // namespace

void race_gray() {
  begin_table("Gray");
  for (int side = 128; side <= 16384; side *= 2) race_one<float>(DType::f32, 3, side);
  for (int side = 128; side <= 16384; side *= 2) race_one<std::uint8_t>(DType::u8, 3, side);
  race_one<std::uint8_t>(DType::u8, 4, 8192);
  race_one<std::uint16_t>(DType::u16, 3, 8192);
  race_one<std::uint16_t>(DType::u16, 4, 8192);
  race_one<float>(DType::f32, 4, 8192);
}

}  // namespace grayhound::bench
