#include "gpu/gate.cuh"
#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"
#include "gpu/scan.cuh"

namespace grayhound::gpu {
namespace {

// One big block on each multiprocessor, because every block ends with 256 global atomics.
constexpr int kThreads = 1024;
constexpr int kBlocksPerMultiprocessor = 1;
// Loads in flight for each thread: 2 is slower on large inputs, and 4 on small ones.
constexpr int kDepth = 3;
// Keeps a block's 32-bit counters from overflowing.
constexpr std::size_t kMostBytesPerBlock = std::size_t{1} << 31;

__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    count_bytes(const std::uint8_t* data, std::size_t size, Word* counts, Gate* gate) {
  // A column for each lane, and so a bank for each lane: no data can cause a conflict.
  __shared__ uint4 table[256 * 8];
  char* const column = reinterpret_cast<char*>(table) + threadIdx.x % 32 * 4;
  const auto count = [&](unsigned byte) {
    atomicAdd(reinterpret_cast<unsigned*>(column + byte * 128), 1U);
  };
  const auto count_word = [&](unsigned word) {
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) count(__byte_perm(word, 0, 0x4440 + i));
  };

  scan<kThreads, kDepth>(
      data, size,
      [&](const uint4&) {
        for (int i = threadIdx.x; i < 256 * 8; i += kThreads) table[i] = uint4{};
        __syncthreads();
        clear_if_first(gate, counts, 256);
      },
      [&](uint4 bytes) {
        count_word(bytes.x);
        count_word(bytes.y);
        count_word(bytes.z);
        count_word(bytes.w);
      },
      count);
  sync_and_await_clear(gate);

  if (const unsigned bin = threadIdx.x; bin < 256) {
    unsigned total = 0;
#pragma unroll
    for (unsigned i = 0; i < 8; ++i) {
      // Each thread starts elsewhere in its row, to stay out of its neighbours' banks.
      const uint4 part = table[bin * 8 + (bin + i) % 8];
      total += part.x + part.y + part.z + part.w;
    }
    if (total != 0) atomicAdd(counts + bin, Word{total});
  }
}

}  // namespace

void launch_byte_histogram(const std::uint8_t* data, std::size_t size, std::uint64_t* counts,
                           Gate* gate, cudaStream_t stream) {
  const unsigned blocks = scan_blocks(size, kThreads, kBlocksPerMultiprocessor, kMostBytesPerBlock);
  launch(count_bytes, blocks, kThreads, stream, data, size, reinterpret_cast<Word*>(counts), gate);
}

}  // namespace grayhound::gpu
