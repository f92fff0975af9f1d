#include "gpu/count_steps.hpp"
#include "gpu/launch.cuh"
#include "gpu/totals.cuh"

namespace grayhound::gpu {
namespace {

template <class Number>
__device__ Number warp_sum(Number own) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2) own += __shfl_xor_sync(~0U, own, step);
  return own;
}

/// An element of up to 16 bits.
template <class T>
__device__ Decomposed decompose_narrow(T element) {
  if constexpr (std::is_integral_v<T>) {
    return {element, 0};
  } else {
    constexpr int kImplicit = 1 << kFractionBits<T>, kBias = kSignBit<T> / kImplicit / 2 - 1;
    const int field = element.bits % kSignBit<T> / kImplicit;
    const int magnitude = element.bits % kImplicit + (field > 0 ? kImplicit : 0);
    return {element.bits < kSignBit<T> ? magnitude : -magnitude,
            max(field, 1) - kBias - kFractionBits<T>};
  }
}

/// Adds term * 2^exponent to an Accumulator or a SquareSum. The whole warp calls this with the same
/// exponent, which its 32 neighbouring keys always have.
template <class Sum>
__device__ void add_terms(Sum& sum, std::int64_t term, int exponent) {
  const LimbPieces pieces = split_at_bit(warp_sum(term), exponent + Sum::kUnitBit);
  if (threadIdx.x % 32 != 0) return;
  add_atomically(sum.limbs[pieces.first], pieces.low);
  add_atomically(sum.limbs[pieces.first + 1], pieces.middle);
  add_atomically(sum.limbs[pieces.first + 2], pieces.high);
}

constexpr unsigned kKeyThreads = 256;

/// A thread takes one key.
template <class T>
__global__ void __launch_bounds__(kKeyThreads)
    add_counted(std::uint64_t* counts, DeviceMoments* moments) {
  const unsigned key = blockIdx.x * kKeyThreads + threadIdx.x, lane = threadIdx.x % 32;
  const T element = element_of_key<T>(key);
  const auto count = static_cast<std::int64_t>(counts[key]);
  const unsigned used_lanes = __ballot_sync(~0U, count != 0);
  if (used_lanes == 0) return;
  Accumulator& sum = moments->sum;
  if (const std::int64_t all = warp_sum(count); lane == 0) add_atomically(sum.count, all);
  if (!is_finite(element)) {
    const auto value = static_cast<float>(widen(element));
    add_atomically(isnan(value) ? sum.nans
                   : value > 0  ? sum.positive_infinities
                                : sum.negative_infinities,
                   count);
    counts[key] = 0;
    return;
  }
  // The keys ascend with the lanes.
  auto* const extremes = reinterpret_cast<Word*>(moments->extremes);
  if (lane + 1 == __ffs(used_lanes)) atomicMax(extremes, ~Word{key_of(widen(element))});
  if (lane + 1 == bit_width(used_lanes)) atomicMax(extremes + 1, Word{key_of(widen(element))});
  // A square has 32 bits, so a warp's products with this many bits of each count fit into 63.
  constexpr int kPieceBits = 26;
  const auto [mantissa, exponent] = decompose_narrow(element);
  for (int bit = 0; bit < 64 && __any_sync(~0U, count >> bit != 0); bit += kPieceBits) {
    const std::int64_t piece = count >> bit & ((1 << kPieceBits) - 1);
    add_terms(sum, piece * mantissa, exponent + bit);
    add_terms(moments->squares, piece * mantissa * mantissa, 2 * exponent + bit);
  }
}

/// The whole warp calls this.
__device__ std::uint64_t sum_of_run(const std::uint64_t* counts, int size) {
  std::uint64_t sum = 0;
  // One multiprocessor reads the whole table, so it needs many loads in flight.
#pragma unroll 16
  for (int i = static_cast<int>(threadIdx.x % 32); i < size; i += 32) sum += counts[i];
  return warp_sum(sum);
}

constexpr int kRunBits = 5;
constexpr unsigned kSearchThreads = 32 << kRunBits;

/// A block takes one search. It cuts the counts into a run for each warp, finds the run that has
/// the element, and goes on within that run.
__global__ void __launch_bounds__(kSearchThreads, 1)
    search_digits(const std::uint64_t* counts, int bits, DigitSearch* searches) {
  __shared__ std::uint64_t run_sums[1 << kRunBits];
  __shared__ unsigned known_digit;
  const unsigned run = threadIdx.x / 32;
  DigitSearch search = searches[blockIdx.x];
  counts += std::size_t{search.table} << bits;
  for (unsigned first = 0; bits > 0; first = known_digit << bits) {
    const unsigned runs = 1U << min(bits, kRunBits);
    bits -= min(bits, kRunBits);
    const std::uint64_t sum =
        run < runs ? sum_of_run(counts + first + (run << bits), 1 << bits) : 0;
    if (threadIdx.x % 32 == 0) run_sums[run] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
      search.descend(run_sums, runs);
      known_digit = search.digit;
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) searches[blockIdx.x] = search;
}

}  // namespace

void launch_counted_moments(DType type, std::uint64_t* counts, DeviceMoments* moments,
                            cudaStream_t stream) {
  visit_dtype(type, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      launch(add_counted<T>, {(1U << 8 * sizeof(T)) / kKeyThreads, kKeyThreads, stream}, counts,
             moments);
    }
  });
}

void launch_digit_search(const std::uint64_t* counts, int bits, std::span<DigitSearch> searches,
                         cudaStream_t stream) {
  launch(search_digits, {static_cast<unsigned>(searches.size()), kSearchThreads, stream}, counts,
         bits, searches.data());
}

}  // namespace grayhound::gpu
