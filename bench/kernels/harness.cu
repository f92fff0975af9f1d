#include <algorithm>
#include <cstdio>

#include "bench/kernels/harness.cuh"

namespace grayhound::bench {
namespace {

constexpr int kRounds = 41;
// Several times any L2. Reading it, unlike writing it, leaves no dirty lines for the kernel to pay.
constexpr std::size_t kFlushBytes = std::size_t{512} << 20;

bool header_due = false;

__device__ unsigned sink;

template <bool Streaming>
__global__ void __launch_bounds__(512) read_all(const uint4* data, std::size_t vectors) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  unsigned mixed = 0;
  for (std::size_t first = thread_index(); first < vectors; first += 4 * stride) {
    uint4 loaded[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const std::size_t at = first + i * stride;
      if (at < vectors) loaded[i] = Streaming ? __ldcs(data + at) : data[at];
    }
#pragma unroll
    for (const uint4 vector : loaded) mixed ^= vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  if (mixed == 0x12345678) sink = mixed;
}

void flush_l2() {
  static DeviceBuffer other;
  read_all<false>
      <<<gpu::multiprocessors() * 4, 512>>>(other.reserve<uint4>(kFlushBytes), kFlushBytes / 16);
}

float microseconds(const Launch& launch) {
  static const gpu::Event start = gpu::make_event(cudaEventDefault);
  static const gpu::Event stop = gpu::make_event(cudaEventDefault);
  flush_l2();
  check(cudaEventRecord(start.get()), "record an event");
  launch();
  check(cudaEventRecord(stop.get()), "record an event");
  check(cudaEventSynchronize(stop.get()), "run a kernel");
  check(cudaGetLastError(), "launch a kernel");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "read the time");
  return milliseconds * 1000;
}

void print_header(const std::vector<Contender>& contenders) {
  std::printf("| Input |");
  for (const Contender& contender : contenders) std::printf(" %s |", contender.name.c_str());
  std::printf("\n| --- |");
  for (std::size_t i = 0; i < contenders.size(); ++i) std::printf(" ---: |");
  std::printf("\n");
}

}  // namespace

void plain_read(const void* data, std::size_t bytes) {
  const unsigned blocks = std::min(gpu::multiprocessors() * 4, blocks_for(bytes / 16, 512));
  read_all<true><<<blocks, 512>>>(static_cast<const uint4*>(data), bytes / 16);
}

void begin_table(const std::string& title) {
  std::printf("\n%s\n\n", title.c_str());
  header_due = true;
}

void race(const std::string& label, const std::vector<Contender>& contenders, void* result,
          std::size_t result_bytes) {
  for (const Contender& contender : contenders) {
    if (!contender.launch) continue;
    check(cudaMemset(result, 0xa5, result_bytes), "poison the result");
    microseconds(contender.launch);
    if (contender.is_right && !contender.is_right()) {
      throw std::runtime_error(contender.name + " is wrong on " + label);
    }
  }
  std::vector<std::vector<float>> times(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      if (contenders[i].launch) times[i].push_back(microseconds(contenders[i].launch));
    }
  }
  if (std::exchange(header_due, false)) print_header(contenders);
  std::printf("| %s |", label.c_str());
  for (std::vector<float>& runs : times) {
    std::sort(runs.begin(), runs.end());
    runs.empty() ? std::printf(" |") : std::printf(" %.1f |", runs[runs.size() / 2]);
  }
  std::printf("\n");
}

}  // namespace grayhound::bench

int main(int argc, char** argv) try {
  using namespace grayhound::bench;
  const std::string only = argc > 1 ? argv[1] : "";
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "find a GPU");
  std::printf("%s. Median microseconds, cold L2.\n", properties.name);
  if (only.empty() || only == "hist") race_histograms();
  if (only.empty() || only == "sum") race_sums();
  if (only.empty() || only == "typed-sum") race_typed_sums();
  if (only.empty() || only == "typed-hist") race_typed_histograms();
  if (only.empty() || only == "stats") race_stats();
  if (only.empty() || only == "digits") race_digits();
  if (only.empty() || only == "gray") race_gray();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-kernels: %s\n", error.what());
  return 1;
}
