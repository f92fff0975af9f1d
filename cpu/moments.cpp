#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dispatch.hpp"
#include "cpu/kernels.hpp"
#include "cpu/square_bins.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/moments.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The squares and the extremes. The sum's own kernel then finds the data in the cache.
HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A block stays in L1 for a second look.
constexpr std::size_t kBlock = 2048;
// Blocks are padded to a multiple of this, which is a whole number of steps on every target.
constexpr std::size_t kStep = 32;

template <class Float>
struct Survey {
  Float least, greatest;
  Float smallest;  ///< The least magnitude that is not zero.
};

/// Copies values to `block`, with zeros in place of those that are skipped or not finite.
template <class Float>
Survey<Float> clean(const Float* values, std::size_t size, Float skipped, Float* block) {
  const hn::CappedTag<Float, kStep / 2> tag;
  const auto infinity = hn::Set(tag, std::numeric_limits<Float>::infinity());
  auto least = infinity, greatest = hn::Neg(infinity), smallest = infinity;
  for (std::size_t i = 0; i < size; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, values + i);
    const auto valid =
        hn::AndNot(hn::Eq(value, hn::Set(tag, skipped)), hn::Lt(hn::Abs(value), infinity));
    const auto kept = hn::IfThenElseZero(valid, value);
    const auto filler = hn::IfThenZeroElse(valid, infinity);
    least = hn::Min(least, hn::Or(kept, filler));
    greatest = hn::Max(greatest, hn::Sub(kept, filler));
    smallest = hn::Min(
        smallest, hn::Or(hn::Abs(kept), hn::IfThenElseZero(hn::Eq(kept, hn::Zero(tag)), infinity)));
    hn::Store(kept, tag, block + i);
  }
  return {hn::GetLane(hn::MinOfLanes(tag, least)), hn::GetLane(hn::MaxOfLanes(tag, greatest)),
          hn::GetLane(hn::MinOfLanes(tag, smallest))};
}

/// A float's square is exact in a double. Adding a large constant cuts it into an integer of 50
/// bits and a remainder. Doubles add the remainders exactly, unless the values are too far apart.
/// `ahead` is fetched meanwhile.
bool try_squares(const float* block, std::size_t size, Survey<float> survey, const void* ahead,
                 SquareSum& total) {
  // A square has 48 bits, and one of the four sums of remainders takes at most 2^9 of them.
  constexpr int kWidestSpread = (50 + 53 - 48 - 9) / 2;
  const int top = std::ilogb(std::max(-survey.least, survey.greatest)) + 1;
  if (top - std::ilogb(survey.smallest) - 1 > kWidestSpread) return false;
  const int unit = 2 * top - 50;
  const hn::CappedTag<double, kStep / 4> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  const hn::RebindToUnsigned<decltype(doubles)> words;
  const std::size_t lanes = hn::Lanes(doubles);
  const auto cut = hn::Set(doubles, std::ldexp(1.5, unit + 52));
  // Each lane starts at minus the cuts that it will add, so the lanes' total cannot overflow.
  auto upper = hn::Set(words, -(size / lanes * bits_as<std::uint64_t>(hn::GetLane(cut))));
  auto a = hn::Zero(doubles), b = a, c = a, d = a;
  const auto take = [&](const float* values, auto& remainders) HWY_ATTR {
    const auto value = hn::PromoteTo(doubles, hn::LoadU(floats, values));
    const auto rounded = hn::MulAdd(value, value, cut);
    upper = hn::Add(upper, hn::BitCast(words, rounded));
    remainders = hn::Add(remainders, hn::MulSub(value, value, hn::Sub(rounded, cut)));
  };
  for (std::size_t i = 0; i < size; i += 4 * lanes) {
    for (std::size_t j = 0; j < 4 * lanes; j += 16)
      __builtin_prefetch(static_cast<const float*>(ahead) + i + j);
    take(block + i, a);
    take(block + i + lanes, b);
    take(block + i + 2 * lanes, c);
    take(block + i + 3 * lanes, d);
  }
  const std::uint64_t integers = hn::GetLane(hn::SumOfLanes(words, upper));
  // The remainders in units of the smallest square's last bit.
  constexpr int kLowerBits = 2 * kWidestSpread + 48 - 50;
  const auto scale = hn::Set(doubles, std::ldexp(1.0, kLowerBits - unit));
  HWY_ALIGN double sums[kStep];
  hn::StoreU(hn::Mul(a, scale), doubles, sums);
  hn::StoreU(hn::Mul(b, scale), doubles, sums + lanes);
  hn::StoreU(hn::Mul(c, scale), doubles, sums + 2 * lanes);
  hn::StoreU(hn::Mul(d, scale), doubles, sums + 3 * lanes);
  __int128_t squares = __int128_t{integers} << kLowerBits;
  for (std::size_t i = 0; i < 4 * lanes; ++i) squares += static_cast<std::int64_t>(sums[i]);
  total.add(static_cast<__uint128_t>(squares), unit - kLowerBits);
  return true;
}

template <class T>
void take_floats(const SumSpec& spec, const T* data, std::size_t size, Moments& total) {
  using Float = Widened<T>;
  SquareBins bins;
  HWY_ALIGN Float block[kBlock];
  for (std::size_t done = 0; done < size; done += kBlock) {
    const std::size_t count = std::min(kBlock, size - done);
    const std::size_t padded = divide_up(count, kStep) * kStep;
    const Float* values = block;
    if constexpr (std::is_same_v<T, Float>) {
      if (count == padded) values = data + done;
    }
    if (values == block) {
      for (std::size_t i = 0; i < count; ++i) block[i] = widen(data[done + i]);
      std::fill(block + count, block + padded, std::numeric_limits<Float>::quiet_NaN());
    }
    const Survey<Float> survey =
        clean(values, padded, static_cast<Float>(spec.skipped_float), block);
    total.include(survey.least, survey.greatest);
    if (std::isinf(survey.smallest)) continue;
    if constexpr (std::is_same_v<Float, float>) {
      if (try_squares(block, padded, survey, data + done + count, total.squares)) continue;
    }
    bins.add(block, count);
  }
  bins.add_to(total.squares);
}

/// Plain loops, which the compiler vectorises for each target. `stand_ins` of the elements
/// are copies of `stand_in`, whose squares do not count.
template <class T>
void take_integers(const T* data, std::size_t size, T stand_in, unsigned stand_ins,
                   Moments& total) {
  T least = data[0], greatest = data[0];
  std::conditional_t<sizeof(T) == 1, std::uint32_t, std::uint64_t> low = 0;
  std::uint64_t high = 0;
  __uint128_t wide_low = 0, wide_high = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const T value = data[i];
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    if constexpr (sizeof(T) <= 2) {
      low += static_cast<std::uint32_t>(value) * static_cast<std::uint32_t>(value);
    } else if constexpr (sizeof(T) == 4) {
      const std::uint64_t square =
          static_cast<std::uint64_t>(value) * static_cast<std::uint64_t>(value);
      low += square & 0xffffffffU;
      high += square >> 32U;
    } else {
      const __uint128_t square = static_cast<__uint128_t>(value) * static_cast<__uint128_t>(value);
      wide_low += static_cast<std::uint64_t>(square);
      wide_high += square >> 64U;
    }
  }
  const __uint128_t excess =
      static_cast<__uint128_t>(stand_in) * static_cast<__uint128_t>(stand_in);
  wide_low -= __uint128_t{static_cast<std::uint64_t>(excess)} * stand_ins;
  wide_high -= (excess >> 64U) * stand_ins;
  total.include(least, greatest);
  total.squares.add(wide_low + low + (__uint128_t{high} << 32U), 0);
  total.squares.add(wide_high, 64);
}

template <class T>
void take_integers(const SumSpec& spec, const T* data, std::size_t size, Moments& total) {
  const auto skipped = static_cast<T>(spec.skipped_integer);
  T copy[kBlock];
  for (std::size_t done = 0; done < size; done += kBlock) {
    const T* const block = data + done;
    const std::size_t count = std::min(kBlock, size - done);
    std::uint16_t skips = 0;
    for (std::size_t i = 0; i < (spec.skips ? count : 0); ++i) skips += block[i] == skipped ? 1 : 0;
    if (skips == 0) take_integers(block, count, T{0}, 0, total);
    if (skips == 0 || skips == count) continue;
    // An element that is present takes the place of the others, which leaves the extremes alone.
    const T stand_in = *std::find_if(block, block + count, [&](T own) { return own != skipped; });
    for (std::size_t i = 0; i < count; ++i) copy[i] = block[i] == skipped ? stand_in : block[i];
    take_integers(copy, count, stand_in, skips, total);
  }
}

void take_on_target(const SumSpec& spec, const void* data, std::size_t size, Moments& total) {
  visit_dtype(spec.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      take_integers(spec, static_cast<const T*>(data), size, total);
    } else {
      take_floats(spec, static_cast<const T*>(data), size, total);
    }
  });
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

void add_moments(const SumSpec& spec, const void* data, std::size_t elements, Moments& total) {
  constexpr std::size_t kPiece = 1 << 15;
  static_assert(kPiece <= SquareBins::kMostHeld);
  for (std::size_t done = 0; done < elements; done += kPiece) {
    const std::byte* piece = static_cast<const std::byte*>(data) + done * size_of(spec.type);
    const std::size_t size = std::min(kPiece, elements - done);
    GRAYHOUND_DISPATCH(take_on_target)(spec, piece, size, total);
    total.squares.carry();
    sum(spec, piece, size, total.sum);
  }
}

}  // namespace grayhound::cpu
#endif
