#include "tests/support/devices.hpp"

#include <cstdlib>

#include "core/dispatch.hpp"
#include "cpu/backend.hpp"
#include "cpu/kernels.hpp"
#include "tests/support/catch.hpp"

#if GRAYHOUND_HAVE_CUDA
#include "gpu/reducer.hpp"
#include "tests/support/on_device.hpp"
#endif

namespace grayhound::test {

bool on_gpu() {
  const char* const device = std::getenv("GRAYHOUND_TEST_DEVICE");
  return device != nullptr && std::string_view(device) == "gpu";
}

void on_each_target(const std::function<void()>& body) {
  if (on_gpu()) return body();
  for (const cpu::SimdTarget target : cpu::supported_targets()) {
    INFO("SIMD target " << name_of(target));
    cpu::current_target() = target;
    body();
  }
  cpu::current_target() = cpu::supported_targets().front();
}

void gray(const GraySpec& spec, const void* in, void* out, std::size_t pixels) {
  if (!on_gpu()) return cpu::gray(spec, in, out, pixels);
#if GRAYHOUND_HAVE_CUDA
  const std::span table =
      spec.needs_table() ? srgb::table(spec.type) : std::span<const std::uint32_t>();
  const OnDevice light(table.data(), table.size_bytes());
  const OnDevice colour(in, pixels * spec.in_pixel_bytes());
  const OnDevice result(out, pixels * spec.out_pixel_bytes());
  gpu::launch_gray(spec, light.get<std::uint32_t>(), colour.get(), result.get(), pixels, nullptr);
  result.download(out);
#endif
}

std::vector<Tally> reduce(const Reduction& reduction, const void* data, Rows rows) {
#if GRAYHOUND_HAVE_CUDA
  if (on_gpu()) {
    const OnDevice input(data, rows.count * rows.pixels * reduction.pixel_bytes());
    gpu::Reducer reducer(nullptr);
    reducer.start(reduction, rows.count);
    reducer.add(input.get(), rows.pixels);
    reducer.download();
    gpu::check(cudaDeviceSynchronize(), "run a kernel");
    return reducer.take();
  }
#endif
  return cpu::make_backend()->reduce_rows(reduction, static_cast<const std::byte*>(data), rows);
}

std::vector<std::uint64_t> count(const Binning& binning, int channels, const void* data,
                                 std::size_t pixels) {
  const Reduction reduction{.spec = {binning.type()}, .channels = channels, .binning = &binning};
  return reduce(reduction, data, {1, pixels}).front().counts;
}

Accumulator sum(const SumSpec& spec, const void* data, std::size_t elements) {
  return reduce({.spec = spec, .sums = Reduction::Sums::sum}, data, {1, elements}).front().sum;
}

}  // namespace grayhound::test
