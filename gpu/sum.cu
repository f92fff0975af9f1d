#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/limits>

#include "gpu/adders.cuh"
#include "gpu/kernels.hpp"
#include "gpu/launch.cuh"

namespace grayhound::gpu {
namespace {

/// A block's share of the counters that follow an Accumulator's limbs.
class Counters {
 public:
  /// The block must synchronise before it goes on.
  __device__ void clear() {
    if (threadIdx.x < kCount) seen_[threadIdx.x] = 0;
  }

  /// Whether `value` is to be added; if not, records why.
  template <class Value>
  __device__ bool admit(Value value, bool skipped) {
    int reason = skipped ? kSkipped : kCount;
    if constexpr (!std::is_integral_v<Value>) {
      if (!skipped && isnan(value)) reason = kNan;
      if (!skipped && isinf(value)) reason = value > 0 ? kPositive : kNegative;
    }
    if (reason != kCount) atomicAdd(seen_ + reason, 1U);
    return reason == kCount;
  }

  /// `elements` are added to the count.
  __device__ void merge(std::size_t elements, Accumulator& result) const {
    // The last threads, since the first have the limbs to merge.
    const int counter = kScanThreads - 1 - static_cast<int>(threadIdx.x);
    if (counter >= kCount) return;
    Word change = seen_[counter];
    if (counter == kSkipped) change = elements - change;
    if (change != 0)
      atomicAdd(reinterpret_cast<Word*>(&result) + Accumulator::kLimbs + counter, change);
  }

 private:
  // In the order of Accumulator's members, with skipped elements taken off its count.
  enum { kSkipped, kNan, kPositive, kNegative, kCount };
  unsigned seen_[kCount];
};

/// A thread's least and greatest value.
template <class Value>
class Extremes {
 public:
  Extremes() = default;

  template <int N>
  __device__ explicit Extremes(const Value (&values)[N]) : least_(values[0]), greatest_(values[0]) {
#pragma unroll
    for (int i = 1; i < N; ++i) add(values[i]);
  }

  __device__ Extremes(Value least, Value greatest) : least_(least), greatest_(greatest) {}

  __device__ void add(Value value) { widen_to(value, value); }
  __device__ void add(const Extremes& other) { widen_to(other.least_, other.greatest_); }

  [[nodiscard]] __device__ Value largest() const { return max(-least_, greatest_); }

  /// The whole warp calls this. `keys` are in the form of DeviceMoments::extremes.
  __device__ void merge(Word* keys) const {
    Word own[] = {~Word{key_of(static_cast<Value>(least_))}, key_of(static_cast<Value>(greatest_))};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
#pragma unroll
      for (int step = 16; step > 0; step /= 2)
        own[i] = max(own[i], __shfl_xor_sync(~0U, own[i], step));
      if (threadIdx.x % 32 == 0) atomicMax(keys + i, own[i]);
    }
  }

 private:
  using Promoted = decltype(+Value{});

  __device__ void widen_to(Promoted low, Promoted high) {
    if constexpr (std::is_same_v<Value, double>) {
      // No NaN is ever kept, and min() would spend instructions on that case.
      if (low < least_) least_ = low;
      if (high > greatest_) greatest_ = high;
    } else {
      least_ = min(least_, low);
      greatest_ = max(greatest_, high);
    }
  }

  Promoted least_ = cuda::std::numeric_limits<Value>::max();
  Promoted greatest_ = cuda::std::numeric_limits<Value>::lowest();
};

/// Returns true only if all elements are finite. Multiplying by zero is the cheapest test. It reads
/// a bf16 as an f16, and the top of an f64 as an f32, so it also fails for the largest of those.
template <class T>
__device__ bool surely_finite(const Vector<T>& vector) {
  unsigned zero = 0;
  const auto words = bits_as<Array<unsigned, 4>>(vector);
#pragma unroll
  for (int i = 0; i < 4 && !std::is_integral_v<T>; ++i) {
    if constexpr (sizeof(T) == 2) {
      asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(zero) : "r"(words.at[i]), "r"(0));
    } else if (sizeof(T) == 4 || i % 2 == 1) {
      zero = __float_as_uint(fmaf(__uint_as_float(words.at[i]), 0, __uint_as_float(zero)));
    }
  }
  return zero == 0;
}

template <int N, class T>
__device__ Array<Widened<T>, N> first_values(const Vector<T>& vector) {
  const auto elements = vector.items();
  const auto words = bits_as<Array<unsigned, 4>>(vector);
  Array<Widened<T>, N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if constexpr (std::is_same_v<T, BFloat>) {
      // From whole words, this takes half the instructions.
      values.at[i] =
          __uint_as_float(i % 2 == 0 ? words.at[i / 2] << 16 : words.at[i / 2] & ~0xffffU);
    } else {
      values.at[i] = widen(elements.at[i]);
    }
  }
  return values;
}

template <class Value, int N>
__device__ Value largest_of(const Value (&values)[N]) {
  Value largest = fabs(values[0]);
#pragma unroll
  for (int i = 1; i < N; ++i) largest = fmax(largest, fabs(values[i]));
  return largest;
}

/// `values` are the vector's first. The result is of no use if one of them is NaN.
template <class T, int N>
__device__ Extremes<Widened<T>> extremes_of([[maybe_unused]] const Vector<T>& vector,
                                            const Widened<T> (&values)[N]) {
  if constexpr (std::is_same_v<T, double> && N == 2) {
    const bool ascends = values[0] < values[1];
    return {ascends ? values[0] : values[1], ascends ? values[1] : values[0]};
#if __CUDA_ARCH__ >= 800
  } else if constexpr (!std::is_integral_v<T> && N == 8) {
    // One instruction compares two pairs of these.
    using Pair = std::conditional_t<std::is_same_v<T, Half>, __half2, __nv_bfloat162>;
    const auto [a, b, c, d] = bits_as<Array<Pair, 4>>(vector).at;
    const Pair low = __hmin2(__hmin2(a, b), __hmin2(c, d));
    const Pair high = __hmax2(__hmax2(a, b), __hmax2(c, d));
    return {__hmin(low.x, low.y), __hmax(high.x, high.y)};
#endif
  } else {
    return Extremes<Widened<T>>(values);
  }
}

template <class T>
struct Screened {
  Vector<T> vector;  ///< With zeros for the elements that are left out.
  Extremes<Widened<T>> extremes;
};

/// For the first N elements. Not inlined, because the loop's code comes from cold memory too.
template <int N, class T>
__device__ __noinline__ Screened<T> screen(Vector<T> vector, bool skips, Widened<T> skipped,
                                           Counters& counters) {
  auto elements = vector.items();
  Extremes<Widened<T>> extremes;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const auto value = widen(elements.at[i]);
    if (counters.admit(value, skips && value == skipped)) {
      extremes.add(value);
    } else {
      elements.at[i] = T{};
    }
  }
  return {bits_as<Vector<T>>(elements), extremes};
}

/// What one thread has added up.
template <class T, bool Moments>
struct Share {
  using Value = Widened<T>;
  using Tables = typename Adder<T, Moments>::Tables;

  Tables& tables;
  Counters& counters;
  unsigned skips;  ///< As a bool, this would cost the loop an instruction.
  Value skipped;
  Adder<T, Moments> adder;
  Extremes<Value> extremes;

  /// Takes the first N elements.
  template <int N>
  __device__ void take(const Vector<T>& vector) {
    constexpr bool kWindow = kHasWindow<T, Moments> && N > 1;
    auto values = first_values<N>(vector);
    const Extremes<Value> own = extremes_of(vector, values.at);
    // The usual vector needs no test but the window's, which also turns away what is not finite.
    if constexpr (kWindow) {
      // The moments need the extremes anyway.
      const auto parts =
          adder.window.cut(values.at, Moments ? own.largest() : largest_of(values.at));
      if (__builtin_expect(parts.fit & (skips == 0), true)) {
        adder.window.add(parts);
        extremes.add(own);
        return;
      }
    }
    bool ordinary = surely_finite(vector);
    if (skips != 0) {
#pragma unroll
      for (const Value value : values.at) ordinary &= value != skipped;
    }
    if (__builtin_expect(ordinary, true)) {
      extremes.add(own);
    } else {
      const Screened<T> screened = screen<N>(vector, skips != 0, skipped, counters);
      values = first_values<N>(screened.vector);
      extremes.add(screened.extremes);
    }
    if constexpr (kWindow) {
      if (skips != 0 || !ordinary) {
        const auto parts = adder.window.cut(values.at, largest_of(values.at));
        if (parts.fit) return adder.window.add(parts);
      }
    }
    adder.add(values.at, tables);
  }
};

/// The grid's y is the row, and neighbours along x have its channels. Result is Accumulator or
/// DeviceMoments.
template <class T, class Result>
__global__ void __launch_bounds__(kScanThreads)
    add_up(const T* data, std::size_t pixels, unsigned channels, unsigned skips, Widened<T> skipped,
           unsigned period, Result* results, Gate* gate) {
  constexpr int kSize = Vector<T>::kSize;
  constexpr bool kMoments = std::is_same_v<Result, DeviceMoments>;
  __shared__ typename Adder<T, kMoments>::Tables tables;
  __shared__ Counters counters;
  __shared__ Word extreme_keys[2];
  const unsigned channel = blockIdx.x % channels;
  Result& result = results[std::size_t{blockIdx.y % period} * channels + channel];
  Share<T, kMoments> share{tables, counters, skips, skipped};

  scan<Steps::any>(
      Items<T>{data + blockIdx.y * pixels * channels + channel, pixels, channels, 1, channels},
      [&](std::size_t) {
        tables.sum.clear();
        counters.clear();
        if constexpr (kMoments) {
          tables.squares.clear();
          if (threadIdx.x < 2) extreme_keys[threadIdx.x] = 0;
        }
        __syncthreads();
        clear_if_first(gate, reinterpret_cast<Word*>(&result), sizeof result / sizeof(Word));
      },
      [&](const Vector<T>& vector) { share.template take<kSize>(vector); },
      [&](T element, std::size_t) {
        share.template take<1>(bits_as<Vector<T>>(Array<T, kSize>{element}));
      });

  share.adder.flush(tables);
  if constexpr (kMoments) share.extremes.merge(extreme_keys);
  __syncthreads();
  tables.sum.add_up_groups();
  if constexpr (kMoments) tables.squares.add_up_groups();
  sync_and_await_clear(gate);
  // The first block of each channel counts the elements of all.
  const std::size_t elements = blockIdx.x < channels ? pixels : 0;
  if constexpr (kMoments) {
    tables.sum.merge(result.sum.limbs);
    tables.squares.merge(result.squares.limbs);
    counters.merge(elements, result.sum);
    if (threadIdx.x < 2)
      atomicMax(reinterpret_cast<Word*>(result.extremes) + threadIdx.x, extreme_keys[threadIdx.x]);
  } else {
    tables.sum.merge(result.limbs);
    counters.merge(elements, result);
  }
}

template <class Result>
void launch_add_up(const SumSpec& spec, const void* data, Rows rows, int channels, Result* results,
                   Gate* gate, cudaStream_t stream) {
  visit_dtype(spec.type, [&]<class T>(T) {
    const auto kernel = add_up<T, Result>;
    const unsigned blocks =
        scan_blocks<T>(kernel, 0, rows.count * channels, rows.pixels,
                       Adder<T, std::is_same_v<Result, DeviceMoments>>::kMostPerThread);
    const auto skipped = std::is_integral_v<T> ? static_cast<Widened<T>>(spec.skipped_integer)
                                               : static_cast<Widened<T>>(spec.skipped_float);
    launch(kernel, {dim3(blocks * channels, rows.count), kScanThreads, stream},
           static_cast<const T*>(data), rows.pixels, channels, spec.skips ? 1 : 0, skipped,
           rows.period, results, gate);
  });
}

}  // namespace

void launch_sum(const SumSpec& spec, const void* data, Rows rows, int channels,
                Accumulator* results, Gate* gate, cudaStream_t stream) {
  launch_add_up(spec, data, rows, channels, results, gate, stream);
}

void launch_moments(const SumSpec& spec, const void* data, Rows rows, int channels,
                    DeviceMoments* results, cudaStream_t stream) {
  launch_add_up(spec, data, rows, channels, results, nullptr, stream);
}

}  // namespace grayhound::gpu
