#include <algorithm>
#include <cub/device/device_histogram.cuh>

#include "bench/kernels/harness.cuh"
#include "gpu/kernels.hpp"

namespace grayhound::bench {
namespace {

constexpr unsigned kTileBytes = 1 << 14;
constexpr unsigned kTileThreads = 64;

__global__ void fill(std::uint8_t* data, std::size_t size, unsigned percent_equal) {
  const std::size_t i = thread_index();
  const std::uint64_t word = random_at(i);
  if (i < size) data[i] = (word >> 8) % 100 < percent_equal ? 77 : word & 255;
}

/// Baseline: one byte a thread, shared atomics, and a global merge for each block.
__global__ void count_with_atomics(const std::uint8_t* data, std::size_t size, unsigned* counts) {
  __shared__ unsigned table[256];
  if (threadIdx.x < 256) table[threadIdx.x] = 0;
  __syncthreads();
  if (thread_index() < size) atomicAdd(table + data[thread_index()], 1U);
  __syncthreads();
  if (threadIdx.x < 256 && table[threadIdx.x] != 0) {
    atomicAdd(counts + threadIdx.x, table[threadIdx.x]);
  }
}

/// Baseline with no atomics, first pass: each thread has private counters for its part of a tile.
__global__ void count_tiles(const std::uint8_t* data, std::size_t size, unsigned* tiles) {
  __shared__ unsigned short table[256][kTileThreads];
  for (auto& row : table) row[threadIdx.x] = 0;
  const std::size_t first = std::size_t{blockIdx.x} * kTileBytes;
  for (std::size_t i = first + threadIdx.x; i < min(first + kTileBytes, size); i += kTileThreads) {
    ++table[data[i]][threadIdx.x];
  }
  __syncthreads();
  for (unsigned bin = threadIdx.x; bin < 256; bin += kTileThreads) {
    unsigned total = 0;
    for (unsigned i = 0; i < kTileThreads; ++i) total += table[bin][(i + 2 * bin) % kTileThreads];
    tiles[std::size_t{bin} * gridDim.x + blockIdx.x] = total;
  }
}

/// Second pass: one block a bin.
__global__ void reduce_tiles(const unsigned* tiles, unsigned tile_count, unsigned* counts) {
  __shared__ unsigned partial[256];
  unsigned total = 0;
  for (unsigned i = threadIdx.x; i < tile_count; i += 256) {
    total += tiles[std::size_t{blockIdx.x} * tile_count + i];
  }
  partial[threadIdx.x] = total;
  for (unsigned step = 128; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (threadIdx.x == 0) counts[blockIdx.x] = partial[0];
}

void race_one(std::size_t size, unsigned percent_equal) {
  DeviceBuffer input, output, gate, tiles, scratch;
  auto* const data = input.reserve<std::uint8_t>(size);
  auto* const wide = output.reserve<std::uint64_t>(256 * 8);
  auto* const narrow = output.data<unsigned>();
  check(cudaMemset(gate.reserve(sizeof(gpu::Gate)), 0, sizeof(gpu::Gate)), "clear the gate");
  fill<<<blocks_for(size, 256), 256>>>(data, size, percent_equal);

  std::vector<std::uint64_t> expected(256);
  for (const std::uint8_t byte : download(data, size)) ++expected[byte];
  const auto narrow_is_right = [&] { return std::ranges::equal(download(narrow, 256), expected); };

  std::size_t scratch_bytes = 0;
  const auto cub = [&] {
    check(cub::DeviceHistogram::HistogramEven(scratch.data(), scratch_bytes, data, narrow, 257, 0,
                                              256, static_cast<int>(size)),
          "run CUB");
  };
  cub();
  scratch.reserve(scratch_bytes);
  const unsigned tile_count = blocks_for(size, kTileBytes);
  tiles.reserve(std::size_t{tile_count} * 256 * sizeof(unsigned));

  race(std::to_string(size) + " B, " + std::to_string(percent_equal) + " % equal",
       {{"grayhound",
         [&] { gpu::launch_byte_histogram(data, size, wide, gate.data<gpu::Gate>(), nullptr); },
         [&] { return download(wide, 256) == expected; }},
        {"Plain read", [&] { plain_read(data, size); }, {}},
        {"CUB", cub, narrow_is_right},
        {"Shared atomics",
         [&] {
           check(cudaMemsetAsync(narrow, 0, 256 * sizeof(unsigned)), "clear the counts");
           count_with_atomics<<<blocks_for(size, 1024), 1024>>>(data, size, narrow);
         },
         narrow_is_right},
        {"Two passes",
         [&] {
           count_tiles<<<tile_count, kTileThreads>>>(data, size, tiles.data<unsigned>());
           reduce_tiles<<<256, 256>>>(tiles.data<unsigned>(), tile_count, narrow);
         },
         narrow_is_right}},
       wide, 256 * 8);
}

}  // namespace

void race_histograms() {
  begin_table("Histogram of bytes");
  for (const std::size_t size : {1310720, 2621440, 5242880, 10485760, 1 << 30}) {
    for (const unsigned percent_equal : {0, 10, 40, 90, 100}) race_one(size, percent_equal);
  }
}

}  // namespace grayhound::bench
