#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/dispatch.hpp"
#include "core/ordered_key.hpp"
#include "cpu/exponent_bins.hpp"
#include "cpu/kernels.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, 8> kDoubles;
constexpr std::size_t kMostLanes = 8;
// A block stays in L1 for a second look. It is a whole number of vectors on every target.
constexpr std::size_t kBlock = 2048;
// A core reads a fifth faster from four places at once than from one.
constexpr std::size_t kRuns = 4;
constexpr std::size_t kRun = kBlock / kRuns;
// Hardware prefetch stops at the end of each page, and a mapped file's pages are scattered.
constexpr std::size_t kPrefetchBytes = 1024;

/// The elements that are added together: kRuns runs, which may lie far apart.
template <class T>
struct Block {
  const T* first;
  std::size_t stride = kRun;
  std::size_t size = kBlock;

  [[nodiscard]] const T* run(std::size_t index) const { return first + index * stride; }
};

enum class Attempt : std::uint8_t { added, not_finite, too_wide };

template <class T>
HWY_INLINE void prefetch_after(const T* data) {
  __builtin_prefetch(data + kPrefetchBytes / sizeof(T));
}

template <class T>
HWY_INLINE auto load_doubles(const T* values) {
  const hn::Rebind<float, decltype(kDoubles)> floats;
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(kDoubles, hn::LoadU(floats, values));
  } else {
    using Lane = std::conditional_t<std::is_same_v<T, Half>, hwy::float16_t, hwy::bfloat16_t>;
    const hn::Rebind<Lane, decltype(floats)> narrow;
    const auto stored = hn::LoadU(narrow, reinterpret_cast<const Lane*>(values));
    return hn::PromoteTo(kDoubles, hn::PromoteTo(floats, stored));
  }
}

/// Adds a block in double lanes, which is exact if the values' `digits`, the spread of their
/// exponents and the logarithm of a lane's additions come to at most 53 bits.
template <class T>
Attempt try_block(Block<T> block, int digits, Accumulator& total) {
  using Bits = KeyOf<T>;
  constexpr std::size_t kPerLine = 64 / sizeof(T);
  constexpr int kTopField = (kSignBit<T> >> kFractionBits<T>)-1;
  const hn::CappedTag<Bits, kPerLine> words;
  const std::size_t lanes = hn::Lanes(kDoubles);
  auto a = hn::Zero(kDoubles), b = a, c = a, d = a;
  auto largest = hn::Zero(words), smallest = hn::Set(words, std::numeric_limits<Bits>::max());
  for (std::size_t i = 0; i < kRun; i += 4 * lanes) {
    for (std::size_t run = 0; run < kRuns; ++run) {
      const T* const values = block.run(run) + i;
      for (std::size_t j = 0; j < 4 * lanes; j += kPerLine) prefetch_after(values + j);
      a = hn::Add(a, load_doubles(values));
      b = hn::Add(b, load_doubles(values + lanes));
      c = hn::Add(c, load_doubles(values + 2 * lanes));
      d = hn::Add(d, load_doubles(values + 3 * lanes));
      for (std::size_t j = 0; j < 4 * lanes; j += hn::Lanes(words)) {
        const auto bits = hn::LoadU(words, reinterpret_cast<const Bits*>(values + j));
        const auto magnitude = hn::AndNot(hn::Set(words, kSignBit<T>), bits);
        largest = hn::Max(largest, magnitude);
        // Zero wraps to the top, and so is never the smallest.
        smallest = hn::Min(smallest, hn::Sub(magnitude, hn::Set(words, 1)));
      }
    }
  }
  const auto high =
      static_cast<int>(hn::GetLane(hn::MaxOfLanes(words, largest)) >> kFractionBits<T>);
  const auto low =
      static_cast<int>(hn::GetLane(hn::MinOfLanes(words, smallest)) >> kFractionBits<T>);
  if (high == kTopField) return Attempt::not_finite;
  if (low > high) return Attempt::added;
  if (digits + high - low + std::countr_zero(kBlock / (4 * lanes)) > 53) return Attempt::too_wide;

  std::array<double, 4 * kMostLanes> sums{};
  hn::StoreU(a, kDoubles, sums.data());
  hn::StoreU(b, kDoubles, &sums[lanes]);
  hn::StoreU(c, kDoubles, &sums[2 * lanes]);
  hn::StoreU(d, kDoubles, &sums[3 * lanes]);
  const int unit = low - kTopField / 2 + 1 - digits;
  const auto scale = bits_as<double>(std::int64_t{1023 - unit} << 52);
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < 4 * lanes; ++i) sum += static_cast<std::int64_t>(sums[i] * scale);
  total.add(sum, unit);
  return Attempt::added;
}

/// Cuts each double into two 51-bit integers: adding a large constant rounds it to a fixed place,
/// which leaves an integer in the sum's bits and an exact remainder for the next cut.
Attempt try_block(Block<double> block, int /*digits*/, Accumulator& total) {
  const hn::RebindToUnsigned<decltype(kDoubles)> words;
  const std::size_t lanes = hn::Lanes(kDoubles);
  const auto infinity = hn::Set(kDoubles, HUGE_VAL);
  auto largest = hn::Zero(kDoubles), other = largest;
  for (std::size_t i = 0; i < kRun; i += lanes) {
    for (std::size_t run = 0; run < kRuns; run += 2) {
      // With the exponent alone, NaN counts as infinity.
      largest = hn::Max(largest, hn::And(hn::LoadU(kDoubles, block.run(run) + i), infinity));
      other = hn::Max(other, hn::And(hn::LoadU(kDoubles, block.run(run + 1) + i), infinity));
    }
  }
  const double top = hn::GetLane(hn::MaxOfLanes(kDoubles, hn::Max(largest, other)));
  if (std::isinf(top)) return Attempt::not_finite;
  if (top > 0x1p1000) return Attempt::too_wide;
  const int exponent = std::ilogb(std::max(top, 0x1p-900));
  const double upper_cut = std::ldexp(6.0, exponent);
  const double lower_cut = upper_cut * 0x1p-51;

  // Each lane starts at minus the cuts that it will add, so the lanes' total cannot overflow.
  auto upper = hn::Set(words, -(kBlock / lanes * bits_as<std::uint64_t>(upper_cut)));
  auto lower = hn::Set(words, -(kBlock / lanes * bits_as<std::uint64_t>(lower_cut)));
  auto left = hn::Zero(kDoubles);
  for (std::size_t i = 0; i < kRun; i += lanes) {
    for (std::size_t run = 0; run < kRuns; ++run) {
      __builtin_prefetch(block.run(run) + kRun + i);
      const auto value = hn::LoadU(kDoubles, block.run(run) + i);
      const auto first = hn::Add(value, hn::Set(kDoubles, upper_cut));
      const auto rest = hn::Sub(value, hn::Sub(first, hn::Set(kDoubles, upper_cut)));
      const auto second = hn::Add(rest, hn::Set(kDoubles, lower_cut));
      upper = hn::Add(upper, hn::BitCast(words, first));
      lower = hn::Add(lower, hn::BitCast(words, second));
      left = hn::Or(left, hn::Sub(rest, hn::Sub(second, hn::Set(kDoubles, lower_cut))));
    }
  }
  if (!hn::AllTrue(kDoubles, hn::Eq(left, hn::Zero(kDoubles)))) return Attempt::too_wide;
  total.add(static_cast<std::int64_t>(hn::GetLane(hn::SumOfLanes(words, upper))), exponent - 50);
  total.add(static_cast<std::int64_t>(hn::GetLane(hn::SumOfLanes(words, lower))), exponent - 101);
  return Attempt::added;
}

/// Copies a full block with zeros in place of the skipped elements, and returns their number.
template <class Float>
std::int64_t zero_skipped(Block<Float> source, Float skipped, Float* HWY_RESTRICT block) {
  const hn::CappedTag<Float, kMostLanes> tag;
  const hn::RebindToSigned<decltype(tag)> integers;
  auto skips = hn::Zero(integers);
  for (std::size_t i = 0; i < kRun; i += hn::Lanes(tag)) {
    for (std::size_t run = 0; run < kRuns; ++run) {
      prefetch_after(source.run(run) + i);
      const auto value = hn::LoadU(tag, source.run(run) + i);
      const auto skip = hn::Eq(value, hn::Set(tag, skipped));
      skips = hn::Sub(skips, hn::BitCast(integers, hn::VecFromMask(tag, skip)));
      hn::StoreU(hn::IfThenZeroElse(skip, value), tag, block + run * kRun + i);
    }
  }
  return hn::GetLane(hn::SumOfLanes(integers, skips));
}

/// Fills a block with the elements to add, and zeros in place of the others, which it counts.
template <class T, class Float>
void clean_block(Block<T> source, Float skipped, Float* HWY_RESTRICT block, Accumulator& total) {
  const std::size_t size = source.size;
  for (std::size_t done = 0; done < size; done += kRun) {
    const T* HWY_RESTRICT const run = source.run(done / kRun);
    for (std::size_t i = 0; i < std::min(kRun, size - done); ++i) block[done + i] = widen(run[i]);
  }
  std::fill(block + size, block + kBlock, Float{0});
  const hn::CappedTag<Float, kMostLanes> tag;
  const auto infinity = hn::Set(tag, std::numeric_limits<Float>::infinity());
  std::size_t skips = 0, nans = 0, positive = 0, negative = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
    auto value = hn::LoadU(tag, block + i);
    const auto skip = hn::Eq(value, hn::Set(tag, skipped));
    skips += hn::CountTrue(tag, skip);
    value = hn::IfThenZeroElse(skip, value);
    const auto finite = hn::Lt(hn::Abs(value), infinity);
    if (!hn::AllTrue(tag, finite)) {
      nans += hn::Lanes(tag) - hn::CountTrue(tag, hn::Eq(value, value));
      positive += hn::CountTrue(tag, hn::Eq(value, infinity));
      negative += hn::CountTrue(tag, hn::Eq(value, hn::Neg(infinity)));
    }
    hn::StoreU(hn::IfThenElseZero(finite, value), tag, block + i);
  }
  if (skipped == 0) skips -= kBlock - size;
  total.count -= static_cast<std::int64_t>(skips);
  total.nans += static_cast<std::int64_t>(nans);
  total.positive_infinities += static_cast<std::int64_t>(positive);
  total.negative_infinities += static_cast<std::int64_t>(negative);
}

template <class T>
void sum_floats(const SumSpec& spec, const T* data, std::size_t size, Accumulator& total) {
  using Float = Widened<T>;
  constexpr int kDigits = kFractionBits<T> + 1;
  ExponentBins bins(total);
  HWY_ALIGN Float cleaned[kBlock];
  const auto add_if_finite = [&](auto block) {
    const Attempt attempt = try_block(block, kDigits, total);
    for (std::size_t run = 0; run < kRuns && attempt == Attempt::too_wide; ++run) {
      if constexpr (std::is_same_v<Float, float>) {
        bins.add(block.run(run), kRun);
      } else {
        for (std::size_t i = 0; i < kRun; ++i) {
          const Decomposed parts = decompose(block.run(run)[i]);
          total.add(parts.mantissa, parts.exponent);
        }
      }
    }
    return attempt != Attempt::not_finite;
  };
  const auto add = [&](Block<T> source) {
    if (!spec.skips && source.size == kBlock && add_if_finite(source)) return;
    if constexpr (std::is_same_v<T, Float>) {
      if (spec.skips && source.size == kBlock) {
        const std::int64_t skips =
            zero_skipped(source, static_cast<Float>(spec.skipped_float), cleaned);
        if (add_if_finite(Block<Float>{cleaned})) {
          total.count -= skips;
          return;
        }
      }
    }
    clean_block(source, static_cast<Float>(spec.skipped_float), cleaned, total);
    add_if_finite(Block<Float>{cleaned});
  };
  // Far enough apart for the prefetcher, and near enough for their exponents to be alike.
  constexpr std::size_t kMostStride = 64 * kRun;
  std::size_t done = 0;
  while (const std::size_t stride = std::min((size - done) / kBlock * kRun, kMostStride)) {
    for (std::size_t i = 0; i < stride; i += kRun) add({data + done + i, stride});
    done += kRuns * stride;
  }
  if (done < size) add({data + done, kRun, size - done});
  bins.flush();
}

/// Plain loops, which the compiler vectorises for each target.
template <class T>
void sum_integers(const SumSpec& spec, const T* data, std::size_t size, Accumulator& total) {
  using Lane = std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t>;
  const auto skipped = static_cast<T>(spec.skipped_integer);
  for (std::size_t done = 0; done < size; done += kBlock) {
    const std::size_t end = std::min(done + kBlock, size);
    Lane low = 0, high = 0, skips = 0;
    const auto take = [&](T value) {
      if constexpr (sizeof(T) == 8) {
        low += static_cast<Lane>(value & 0xffffffff);
        high += static_cast<Lane>(value >> 32);
      } else {
        low += value;
      }
    };
    if (spec.skips) {
      for (std::size_t i = done; i < end; ++i) {
        skips += data[i] == skipped ? 1 : 0;
        take(data[i] == skipped ? T{0} : data[i]);
      }
    } else {
      for (std::size_t i = done; i < end; ++i) take(data[i]);
    }
    total.add(low, 0);
    total.add(high, 32);
    total.count -= skips;
  }
}

void sum_on_target(const SumSpec& spec, const void* data, std::size_t size, Accumulator& total) {
  visit_dtype(spec.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      sum_integers(spec, static_cast<const T*>(data), size, total);
    } else {
      sum_floats(spec, static_cast<const T*>(data), size, total);
    }
  });
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

void sum(const SumSpec& spec, const void* data, std::size_t elements, Accumulator& total) {
  constexpr std::size_t kMostBetweenCarries = std::size_t{1} << 29U;
  for (std::size_t done = 0; done < elements; done += kMostBetweenCarries) {
    const std::byte* part = static_cast<const std::byte*>(data) + done * size_of(spec.type);
    GRAYHOUND_DISPATCH(sum_on_target)(spec, part, std::min(kMostBetweenCarries, elements - done),
                                      total);
    total.carry();
  }
  total.count += static_cast<std::int64_t>(elements);
}

}  // namespace grayhound::cpu
#endif
