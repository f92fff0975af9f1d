#include "tests/support/devices.hpp"

#include <cstdlib>

#include "cpu/dispatch.hpp"
#include "cpu/kernels.hpp"
#include "tests/support/catch.hpp"

#if GRAYHOUND_HAVE_CUDA
#include "gpu/kernels.hpp"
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

#if GRAYHOUND_HAVE_CUDA
namespace {

/// One for all tests, so that each also checks that the last kernel left it ready.
gpu::Gate* gate() {
  static const gpu::Gate closed{};
  static const auto* const memory = new OnDevice(&closed, sizeof closed);
  return memory->get<gpu::Gate>();
}

}  // namespace
#endif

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

std::vector<std::uint64_t> count(const Binning& binning, int channels, const void* data,
                                 std::size_t pixels) {
  std::vector<std::uint64_t> slots(binning.slots() * channels);
  if (!on_gpu()) cpu::count(binning, channels, data, pixels, slots.data());
#if GRAYHOUND_HAVE_CUDA
  if (!on_gpu()) return slots;
  const std::size_t pixel_bytes = size_of(binning.type()) * channels;
  const OnDevice input(data, pixels * pixel_bytes);
  std::vector<std::uint64_t> poisoned(pixel_bytes == 1 ? 256 : slots.size(), 0xa5a5);
  const OnDevice result(poisoned.data(), poisoned.size() * sizeof poisoned[0]);
  if (pixel_bytes == 1) {
    gpu::launch_byte_histogram(input.get<std::uint8_t>(), pixels, result.get<std::uint64_t>(),
                               gate(), nullptr);
    result.download(poisoned.data());
    binning.add_byte_counts(poisoned.data(), slots.data());
  } else {
    BinRule rule = binning.rule();
    const OnDevice edges(rule.edges, rule.bins * sizeof(double));
    rule.edges = edges.get<double>();
    gpu::launch_binned_histogram(binning.type(), rule, channels, input.get(), pixels,
                                 result.get<std::uint64_t>(), nullptr);
    result.download(slots.data());
  }
#endif
  return slots;
}

Accumulator sum(const SumSpec& spec, const void* data, std::size_t elements) {
  Accumulator total;
  if (!on_gpu()) cpu::sum(spec, data, elements, total);
#if GRAYHOUND_HAVE_CUDA
  if (!on_gpu()) return total;
  total.nans = total.limbs[34] = 0xa5a5;
  const OnDevice input(data, elements * size_of(spec.type));
  const OnDevice result(&total, sizeof total);
  gpu::launch_sum(spec, input.get(), elements, result.get<Accumulator>(), gate(), nullptr);
  result.download(&total);
#endif
  return total;
}

}  // namespace grayhound::test
