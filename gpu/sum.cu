#include <cstddef>

#include "gpu/gate.cuh"
#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"
#include "gpu/scan.cuh"

namespace grayhound::gpu {
namespace {

// The bins of 256 threads fill 32 KiB, which every architecture grants a block without asking.
// More blocks would take from L1 the room that loads in flight need.
constexpr int kThreads = 256;
constexpr int kBlocksPerMultiprocessor = 4;
constexpr int kDepth = 4;

// A bin spans 16 exponents, so its floats are integers below 2^39 in its unit, and a double adds
// 2^14 of them with no rounding. The margin covers the ragged ends.
constexpr int kBins = 16;
constexpr std::size_t kMostElementsPerBlock = std::size_t{kThreads} * ((1 << 14) - 32);

/// A block's share of the counters that follow an Accumulator's limbs.
class Counters {
 public:
  /// The block must synchronise before it goes on.
  __device__ void reset() {
    if (threadIdx.x < kCount) seen_[threadIdx.x] = 0;
  }

  /// Whether `value` is to be added; if not, records why.
  template <class Number>
  __device__ bool admit(Number value, bool skipped) {
    int reason = skipped ? kSkipped : kCount;
    if constexpr (!std::is_integral_v<Number>) {
      if (!skipped && isnan(value)) reason = kNan;
      if (!skipped && isinf(value)) reason = value > 0 ? kPositive : kNegative;
    }
    if (reason != kCount) atomicAdd(seen_ + reason, 1U);
    return reason == kCount;
  }

  __device__ void merge(std::size_t elements, Word* result) const {
    // The last threads, since the first have the limbs to merge.
    const int counter = kThreads - 1 - static_cast<int>(threadIdx.x);
    if (counter >= kCount) return;
    Word change = seen_[counter];
    if (counter == kSkipped) change = (blockIdx.x == 0 ? elements : 0) - change;
    if (change != 0) atomicAdd(result + Accumulator::kLimbs + counter, change);
  }

 private:
  // In the order of Accumulator's members, with skipped elements taken off its count.
  enum { kSkipped, kNan, kPositive, kNegative, kCount };
  unsigned seen_[kCount];
};

/// The exponent of the last place of a float with this exponent field, or one below it.
__device__ int unit_exponent(int field) { return field - 150; }

/// A warp's total in limbs: lane i holds the ith of those that floats can reach.
struct WarpTotal {
  static constexpr int kFirstLimb = (Accumulator::kUnitBit - 150) / 32;
  long long limb = 0;

  /// Adds one bin of every lane. `field` is the lowest exponent field of the bin.
  __device__ void add(double bin, int field) {
    const double scale = __hiloint2double((1023 - unit_exponent(field)) << 20, 0);
    long long total = __double2ll_rn(bin * scale);
#pragma unroll
    for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0U, total, step);
    const LimbPieces pieces = split_into_limbs(total, unit_exponent(field));
    const int place = kFirstLimb + static_cast<int>(threadIdx.x % 32) - pieces.first;
    limb += place == 0 ? pieces.low : place == 1 ? pieces.middle : place == 2 ? pieces.high : 0;
  }
};

/// A bin in a register, laid over the exponents that a warp expects most of its values to have.
struct Window {
  int field;
  float bottom, top;
  double total = 0;

  /// The whole warp calls this, each lane with a sample of the data.
  __device__ void place(float sample, float skipped) {
    int highest = isfinite(sample) && sample != skipped ? __float_as_uint(sample) >> 23 & 255 : 0;
#pragma unroll
    for (int step = 16; step > 0; step /= 2)
      highest = max(highest, __shfl_xor_sync(~0U, highest, step));
    // Room above for values a few times the largest sample.
    field = min(max(highest + 3 - 16, 0), 255 - 16);
    bottom = __int_as_float(field << 23);
    top = __int_as_float((field + 16) << 23);
    if (holds(skipped)) top = 0;
  }

  __device__ bool holds(float value) const {
    return (fabsf(value) < top) & ((fabsf(value) >= bottom) | (value == 0));
  }
};

/// f16, bf16 and f32. A thread adds in its window where it can, and else in the one of its 16
/// shared-memory bins that the top four bits of the exponent pick.
template <class T>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    sum_floats(const T* data, std::size_t elements, float skipped, Word* result, Gate* gate) {
  __shared__ double bins[kBins][kThreads];
  __shared__ Counters counters;
  Window window;
  bool used_bins = false;
  const auto add = [&](float value) {
    bins[__float_as_uint(value) >> 27 & 15][threadIdx.x] += value;
    used_bins = true;
  };
  const auto add_with_care = [&](T element) {
    const float value = widen(element);
    if (counters.admit(value, value == skipped)) add(value);
  };

  scan<kThreads, sizeof(T) == 4 ? kDepth : 1>(
      data, elements,
      [&](const uint4& first) {
#pragma unroll
        for (int bin = 0; bin < kBins; ++bin) bins[bin][threadIdx.x] = 0;
        counters.reset();
        __syncthreads();
        clear_if_first(gate, result, Accumulator::kWords);
        window.place(widen(bits_as<Elements<T, uint4>>(first).at[0]), skipped);
      },
      [&](uint4 bytes) {
        bool inside = true;
        for_each_element<T>(bytes, [&](T element) { inside &= window.holds(widen(element)); });
        if (__builtin_expect(inside, true)) {
          for_each_element<T>(bytes, [&](T element) { window.total += widen(element); });
          return;
        }
        bool ordinary = true;
        for_each_element<T>(bytes, [&](T element) {
          ordinary &= isfinite(widen(element)) & (widen(element) != skipped);
        });
        if (ordinary) return for_each_element<T>(bytes, [&](T element) { add(widen(element)); });
    // Rolled up, because code comes from cold memory too.
#pragma unroll 1
        for (int i = 0; i < 4; ++i, bytes = {bytes.y, bytes.z, bytes.w, 0}) {
          for_each_element<T>(bytes.x, add_with_care);
        }
      },
      add_with_care);

  WarpTotal total;
  total.add(window.total, window.field);
  if (__any_sync(~0U, used_bins)) {
#pragma unroll 1
    for (int bin = 0; bin < kBins; ++bin) {
      const double mine = bins[bin][threadIdx.x];
      if (__any_sync(~0U, mine != 0)) total.add(mine, 16 * bin);
    }
  }
  // The thread is done with its bins, so one of them can carry its limb to the first warp.
  bins[0][threadIdx.x] = __longlong_as_double(total.limb);
  sync_and_await_clear(gate);
  counters.merge(elements, result);
  if (threadIdx.x >= 32) return;
  Word change = 0;
#pragma unroll
  for (int i = 0; i < kThreads; i += 32) change += __double_as_longlong(bins[0][i + threadIdx.x]);
  if (change != 0) atomicAdd(result + WarpTotal::kFirstLimb + threadIdx.x, change);
}

/// f64 and the integers, whose values go straight into limbs.
template <class T>
__global__ void __launch_bounds__(kThreads)
    sum_in_limbs(const T* data, std::size_t elements, SumSpec spec, Word* result, Gate* gate) {
  // A column for each lane keeps a warp's atomics apart.
  __shared__ Word limbs[Accumulator::kLimbs][32];
  __shared__ Counters counters;
  const auto add = [&](std::int64_t value, int exponent) {
    const LimbPieces pieces = split_into_limbs(value, exponent);
    Word* const column = &limbs[pieces.first][threadIdx.x % 32];
    atomicAdd(column, static_cast<Word>(pieces.low));
    atomicAdd(column + 32, static_cast<Word>(pieces.middle));
    atomicAdd(column + 64, static_cast<Word>(pieces.high));
  };
  std::int64_t low = 0;
  std::int64_t high = 0;
  const auto take = [&](T value) {
    if constexpr (std::is_integral_v<T>) {
      if (!counters.admit(value, spec.skips && value == static_cast<T>(spec.skipped_integer)))
        return;
      if constexpr (sizeof(T) == 8) {
        low += value & 0xffffffff;
        high += value >> 32;
      } else {
        low += value;
      }
    } else if (counters.admit(value, value == spec.skipped_float)) {
      const Decomposed parts = decompose(value);
      add(parts.mantissa, parts.exponent);
    }
  };

  scan<kThreads, 1>(
      data, elements,
      [&](const uint4&) {
        for (int i = threadIdx.x; i < Accumulator::kLimbs * 32; i += kThreads) {
          limbs[i / 32][i % 32] = 0;
        }
        counters.reset();
        __syncthreads();
        clear_if_first(gate, result, Accumulator::kWords);
      },
      [&](uint4 bytes) { for_each_element<T>(bytes, take); }, take);
  add(low, 0);
  add(high, 32);
  sync_and_await_clear(gate);
  counters.merge(elements, result);
  if (const unsigned limb = threadIdx.x; limb + 1 < Accumulator::kLimbs) {
    long long total = 0;
    for (unsigned i = 0; i < 32; ++i) total += static_cast<long long>(limbs[limb][(limb + i) % 32]);
    if (total == 0) return;
    // Carrying once leaves the result room for 2^30 blocks.
    atomicAdd(result + limb, static_cast<Word>(total & 0xffffffff));
    atomicAdd(result + limb + 1, static_cast<Word>(total >> 32));
  }
}

}  // namespace

void launch_sum(const SumSpec& spec, const void* data, std::size_t elements, Accumulator* result,
                Gate* gate, cudaStream_t stream) {
  auto* const words = reinterpret_cast<Word*>(result);
  visit_dtype(spec.type, [&]<class T>(T) {
    const unsigned blocks = scan_blocks(elements * sizeof(T), kThreads, kBlocksPerMultiprocessor,
                                        kMostElementsPerBlock * sizeof(T));
    const auto* const typed = static_cast<const T*>(data);
    if constexpr (std::is_same_v<Widened<T>, float>) {
      launch(sum_floats<T>, blocks, kThreads, stream, typed, elements,
             static_cast<float>(spec.skipped_float), words, gate);
    } else {
      launch(sum_in_limbs<T>, blocks, kThreads, stream, typed, elements, spec, words, gate);
    }
  });
}

}  // namespace grayhound::gpu
