#include <future>

#include "grayhound/cuda.hpp"
#include "grayhound/host.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/on_device.hpp"

namespace grayhound::test {
namespace {

using gpu::check;

template <class T>
T fetch(const T* from) {
  T value{};
  check(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault), "download");
  return value;
}

TEST_CASE("the device calls replay in a graph and equal the host's", "[cuda]") {
  constexpr std::size_t kPixels = 400003;
  auto colour = random_bits<std::uint8_t>(3 * kPixels, 9);
  const std::vector<double> values{1e300, 0.25, -1e300};
  const OnDevice input(colour.data(), colour.size()), numbers(values.data(), 3 * sizeof(double));
  gpu::DeviceBuffer pixels, counts, total;
  pixels.reserve(kPixels);
  counts.reserve(sizeof(Histogram));
  total.reserve(sizeof(ExactSum));
  cuda::Workspace workspace;
  const gpu::Stream stream;

  // A capture fails if anything in it allocates or synchronises.
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "capture");
  cuda::gray(input.get<std::uint8_t>(), pixels.data<std::uint8_t>(), kPixels, stream.get(),
             Pixel::bgr, Luma::bt709);
  cuda::histogram(pixels.data<std::uint8_t>(), kPixels, counts.data<Histogram>(), workspace,
                  stream.get());
  cuda::sum(numbers.get<double>(), 3, total.data<ExactSum>(), workspace, stream.get());
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream.get(), &graph), "capture");
  const Handle<cudaGraph_t, cudaGraphDestroy> graph_owner(graph);
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, graph, 0), "instantiate");
  const Handle<cudaGraphExec_t, cudaGraphExecDestroy> runnable_owner(runnable);

  for (int round = 0; round < 3; ++round) {
    colour = random_bits<std::uint8_t>(colour.size(), round);
    stream.copy(input.get(), colour.data(), colour.size());
    check(cudaGraphLaunch(runnable, stream.get()), "launch");
    stream.wait();
    std::vector<std::uint8_t> expected(kPixels);
    grayhound::gray(colour, expected, Pixel::bgr, Luma::bt709);
    CHECK(fetch(counts.data<Histogram>()) == histogram(expected));
    CHECK((fetch(total.data<ExactSum>()) += grayhound::sum(values)).to_string() == "0.5");
  }
}

TEST_CASE("bad device arguments are refused before any launch", "[cuda]") {
  cuda::Workspace workspace;
  gpu::DeviceBuffer memory;
  auto* const bytes = memory.reserve<std::uint8_t>(4096);
  auto* const result = memory.data<ExactSum>();
  const float on_host = 1;
  CHECK_THROWS_WITH(cuda::sum(&on_host, 1, result, workspace, nullptr),
                    "grayhound: the input is not device, managed or pinned memory");
  CHECK_THROWS_AS(cuda::sum(reinterpret_cast<float*>(bytes + 1), 1, result, workspace, nullptr),
                  std::invalid_argument);
  CHECK_THROWS_AS(cuda::histogram(bytes, 1, nullptr, workspace, nullptr), std::invalid_argument);
  CHECK_THROWS_AS(cuda::gray(bytes, bytes + 8, 4, nullptr), std::invalid_argument);
  cuda::sum(static_cast<const float*>(nullptr), 0, result, workspace, nullptr);
  CHECK(fetch(result).to_string() == "0");
}

TEST_CASE("an earlier error of the caller's is neither thrown nor cleared", "[cuda]") {
  cuda::Workspace workspace;
  gpu::DeviceBuffer memory;
  auto* const result = memory.reserve<ExactSum>(sizeof(ExactSum));
  void* too_much = nullptr;
  REQUIRE(cudaMalloc(&too_much, std::size_t{1} << 60U) == cudaErrorMemoryAllocation);
  cuda::sum(static_cast<const float*>(nullptr), 0, result, workspace, nullptr);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  // A new thread has no context yet, which must not make good pointers look foreign.
  std::async(std::launch::async, [&] {
    cuda::sum(static_cast<const float*>(nullptr), 0, result, workspace, nullptr);
  }).get();
  CHECK(fetch(result).to_string() == "0");
}

TEST_CASE("the device kernels go past 2^32 elements", "[cuda][large]") {
  constexpr std::size_t kSize = (std::size_t{1} << 32) + 1025;
  std::size_t free = 0, all = 0;
  check(cudaMemGetInfo(&free, &all), "query memory");
  if (free < 5 * kSize) {
    WARN("skipped: this needs 20 GiB of GPU memory");
    return;
  }
  gpu::DeviceBuffer memory, output;
  auto* const bytes = memory.reserve<std::uint8_t>(4 * kSize);
  output.reserve(sizeof(Histogram));
  cuda::Workspace workspace;

  // The float 0x3f3f3f3f is 0xbf3f3f * 2^-24.
  check(cudaMemset(bytes, 0x3f, 4 * kSize), "fill");
  cuda::sum(memory.data<float>(), kSize, output.data<ExactSum>(), workspace, nullptr);
  const ExactSum total = fetch(output.data<ExactSum>());
  Accumulator expected;
  expected.add(static_cast<std::int64_t>(kSize) * 0xbf3f3f, -24);
  CHECK(total.to_string() == expected.to_decimal());
  CHECK(total.count() == kSize);

  check(cudaMemset(bytes + 3 * kSize - 3, 200, 3), "fill");
  check(cudaMemset(bytes + 3 * kSize, 0, kSize), "fill");
  // The first output is misaligned and the second aligned, and each has its own kernel.
  for (const std::size_t skipped : {0, 13}) {
    std::uint8_t* const gray = bytes + 3 * kSize + skipped;
    cuda::gray(bytes + 3 * 16, gray, kSize - 16, nullptr);
    cuda::histogram(gray, kSize - 16, output.data<Histogram>(), workspace, nullptr);
    const Histogram counts = fetch(output.data<Histogram>());
    CHECK(counts.counts[0x3f] == kSize - 17);
    CHECK(counts.counts[200] == 1);
    check(cudaMemset(gray, 0, kSize - 16), "clear");
  }
}

}  // namespace
}  // namespace grayhound::test
