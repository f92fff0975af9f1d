#include <bit>
#include <concepts>

#include "core/dispatch.hpp"
#include "cpu/kernels.hpp"

// Highway compiles the rest of this file once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gray.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace grayhound::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// luma() and flatten() on vectors. Targets and types that have no such class use the scalar ones.
template <class T>
struct Vectors {
  static constexpr bool kExists = false;
};

#if HWY_TARGET != HWY_SCALAR
template <std::integral T>
struct Vectors<T> {
  static constexpr bool kExists = true;
  static constexpr int kBits = 8 * sizeof(T);
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  static constexpr hn::ScalableTag<std::uint32_t> kWide{};

  /// The samples at one place within each 32-bit lane: this widens with no shuffles.
  template <int Shift>
  static HWY_INLINE auto part(Vector samples) {
    return hn::And(hn::ShiftRight<Shift>(hn::BitCast(kWide, samples)), hn::Set(kWide, kWhite<T>));
  }

  /// part() times a weight. For bytes, the weight counts as a signed 16-bit number.
  template <int Shift>
  static HWY_INLINE auto weighted(Vector samples, std::int32_t weight) {
    if constexpr (kBits == 16) {
      return hn::Mul(part<Shift>(samples), hn::Set(kWide, weight));
    } else {
      // A 16-bit multiply-add is several times cheaper than a 32-bit multiply.
      const hn::ScalableTag<std::uint16_t> pairs;
      const hn::ScalableTag<std::int16_t> factors;
      const hn::ScalableTag<std::int32_t> products;
      const auto both = hn::BitCast(pairs, samples);
      const auto bytes =
          Shift % 16 == 0 ? hn::And(both, hn::Set(pairs, 255)) : hn::ShiftRight<8>(both);
      const auto picker = hn::Set(kWide, static_cast<std::uint32_t>(weight) << (Shift / 16 * 16));
      auto odd = hn::Zero(products);
      const auto even =
          hn::ReorderWidenMulAccumulate(products, hn::BitCast(factors, bytes),
                                        hn::BitCast(factors, picker), hn::Zero(products), odd);
      return hn::BitCast(kWide, hn::RearrangeToOddPlusEven(even, odd));
    }
  }

  template <int Shift = 0>
  static HWY_INLINE Vector luma(Vector red, Vector green, Vector blue, const Weights& weights) {
    const hn::ScalableTag<T> tag;
    auto sum = hn::Add(weighted<Shift>(red, weights.fixed[0]), hn::Set(kWide, 32768));
    sum = hn::Add(sum, weighted<Shift>(green, weights.fixed[1]));
    sum = hn::Add(sum, weighted<Shift>(blue, weights.fixed[2]));
    const Vector gray = hn::BitCast(tag, hn::ShiftLeft<Shift>(part<16>(hn::BitCast(tag, sum))));
    if constexpr (Shift + kBits < 32) {
      return hn::Add(gray, luma<Shift + kBits>(red, green, blue, weights));
    } else {
      // A weight that read as negative was short of exactly one.
      const auto missed = [&](Vector samples, std::int32_t weight) HWY_ATTR {
        return hn::And(samples, hn::Set(tag, kBits == 8 && weight >= 32768 ? 255 : 0));
      };
      return hn::Add(hn::Add(gray, missed(red, weights.fixed[0])),
                     hn::Add(missed(green, weights.fixed[1]), missed(blue, weights.fixed[2])));
    }
  }

  template <int Shift = 0>
  static HWY_INLINE Vector flatten(Vector gray, Vector alpha, bool onto_white) {
    // With x = product + 2^(n-1), (x + (x >> n)) >> n is the product over 2^n - 1, rounded.
    auto x =
        hn::Add(hn::Mul(part<Shift>(gray), part<Shift>(alpha)), hn::Set(kWide, 1U << (kBits - 1)));
    x = hn::ShiftRight<kBits>(hn::Add(x, hn::ShiftRight<kBits>(x)));
    const Vector blended = hn::BitCast(hn::ScalableTag<T>{}, hn::ShiftLeft<Shift>(x));
    if constexpr (Shift + kBits < 32) {
      return hn::Add(blended, flatten<Shift + kBits>(gray, alpha, onto_white));
    } else {
      return onto_white ? hn::Add(blended, hn::Not(alpha)) : blended;
    }
  }
};
#endif

// Without a fused multiply-add, the floats would round differently.
#if HWY_NATIVE_FMA && HWY_TARGET != HWY_SCALAR
template <>
struct Vectors<float> {
  static constexpr bool kExists = true;
  static constexpr hn::ScalableTag<float> kTag{};
  using Vector = hn::Vec<hn::ScalableTag<float>>;

  static HWY_INLINE Vector canonical(Vector value) {
    return hn::IfThenElse(hn::Eq(value, value), value, hn::Set(kTag, bits_as<float>(kQuietNan)));
  }

  static HWY_INLINE Vector luma(Vector red, Vector green, Vector blue, const Weights& weights) {
    Vector sum = hn::Mul(red, hn::Set(kTag, weights.real[0]));
    sum = hn::MulAdd(green, hn::Set(kTag, weights.real[1]), sum);
    return canonical(hn::MulAdd(blue, hn::Set(kTag, weights.real[2]), sum));
  }

  static HWY_INLINE Vector flatten(Vector gray, Vector alpha, bool onto_white) {
    const Vector behind = onto_white ? hn::Sub(hn::Set(kTag, 1), alpha) : hn::Zero(kTag);
    return canonical(hn::Add(hn::Mul(gray, alpha), behind));
  }
};
#endif

/// The usual case, with a pixel in each 32-bit lane, which takes half the steps of splitting the
/// channels. Returns the number of pixels done: none if a weight does not fit.
template <int In>
std::size_t gray_bytes([[maybe_unused]] const GraySpec& spec,
                       [[maybe_unused]] const std::uint8_t* in, [[maybe_unused]] std::uint8_t* out,
                       [[maybe_unused]] std::size_t pixels) {
  std::size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<std::uint8_t> bytes;
  const hn::ScalableTag<std::int16_t> factors;
  const hn::ScalableTag<std::int32_t> words;
  const auto& weights = spec.weights.fixed;
  // The factors have 15 bits. Green has the largest weight, so each of two pairs takes half of it.
  if (weights[0] > 32767 || weights[2] > 32767 || (In == 4 && spec.alpha != Alpha::drop)) return 0;
  const auto red_green = hn::Set(words, weights[0] + (weights[1] / 2 << 16));
  const auto blue_green = hn::Set(words, weights[2] + ((weights[1] + 1) / 2 << 16));

  // Bytes move only within 128-bit blocks, which take 4 pixels each. An index of 128 gives zero.
  const auto lanes = static_cast<std::int32_t>(hn::Lanes(words));
  const auto lane = hn::Iota(words, 0);
  const auto place = hn::And(lane, hn::Set(words, 3)), block = hn::ShiftRight<2>(lane);
  const auto to_blocks = hn::IndicesFromVec(words, hn::Sub(lane, block));
  const auto in_order = hn::IndicesFromVec(
      words, hn::Add(hn::ShiftLeft<2>(hn::And(lane, hn::Set(words, lanes / 4 - 1))),
                     hn::ShiftRightSame(lane, std::countr_zero(hn::Lanes(words) / 4))));
  const auto green_and = [&](std::uint32_t channel) HWY_ATTR {
    return hn::Add(hn::Mul(place, hn::Set(words, In * 0x10001)),
                   hn::Set(words, static_cast<std::int32_t>(0x80018000 + channel)));
  };
  const auto reds = green_and(spec.bgr ? 2 : 0), blues = green_and(spec.bgr ? 0 : 2);

  for (; (pixels - done) * In >= (3 * In + 4) * hn::Lanes(words); done += hn::Lanes(bytes)) {
    auto grays = hn::Zero(words);
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) {
      auto colours = hn::BitCast(words, hn::LoadU(bytes, in + (done + part * lanes) * In));
      if constexpr (In == 3) colours = hn::TableLookupLanes(colours, to_blocks);
      auto even = hn::Zero(words), odd = even;
      even = hn::ReorderWidenMulAccumulate(
          words, hn::BitCast(factors, hn::TableLookupBytesOr0(colours, reds)),
          hn::BitCast(factors, red_green), even, odd);
      even = hn::ReorderWidenMulAccumulate(
          words, hn::BitCast(factors, hn::TableLookupBytesOr0(colours, blues)),
          hn::BitCast(factors, blue_green), even, odd);
      const auto sums = hn::Add(hn::RearrangeToOddPlusEven(even, odd), hn::Set(words, 32768));
      // The gray is the third byte of each sum. Each part fills one lane of each block.
      const auto picks =
          hn::IfThenElse(hn::Eq(place, hn::Set(words, part)), hn::Set(words, 0x0e0a0602),
                         hn::BitCast(words, hn::Set(bytes, 128)));
      grays = hn::Or(grays, hn::TableLookupBytesOr0(sums, picks));
    }
    hn::StoreU(hn::BitCast(bytes, hn::TableLookupLanes(grays, in_order)), bytes, out + done);
  }
#endif
  return done;
}

/// Returns the number of pixels done. `spec` is a copy, so that stores cannot alias it.
template <class T, int In, int Out>
std::size_t gray_vectors(const GraySpec spec, const T* in, T* out, std::size_t pixels) {
  const hn::ScalableTag<T> tag;
  std::size_t i = 0;
  if constexpr (sizeof(T) == 1 && Out == 1) i = gray_bytes<In>(spec, in, out, pixels);
  for (; i + hn::Lanes(tag) <= pixels; i += hn::Lanes(tag)) {
    auto first = hn::Zero(tag), green = first, third = first, alpha = first;
    if constexpr (In == 3) {
      hn::LoadInterleaved3(tag, in + 3 * i, first, green, third);
    } else {
      hn::LoadInterleaved4(tag, in + 4 * i, first, green, third, alpha);
    }
    auto gray =
        Vectors<T>::luma(spec.bgr ? third : first, green, spec.bgr ? first : third, spec.weights);
    if constexpr (Out == 2) {
      hn::StoreInterleaved2(gray, alpha, tag, out + 2 * i);
    } else {
      if (In == 4 && spec.alpha != Alpha::drop) {
        gray = Vectors<T>::flatten(gray, alpha, spec.alpha == Alpha::white);
      }
      hn::StoreU(gray, tag, out + i);
    }
  }
  return i;
}

template <class T, Formula F, int In, int Out>
void gray_case(GrayCase<T, F, In, Out> /*which*/, const GraySpec spec, const void* from, void* to,
               std::size_t pixels) {
  const auto* HWY_RESTRICT in = static_cast<const T*>(from);
  auto* HWY_RESTRICT out = static_cast<T*>(to);
  std::size_t i = 0;
  if constexpr (F == Formula::convex && In >= 3 && Vectors<T>::kExists) {
    i = gray_vectors<T, In, Out>(spec, in, out, pixels);
  }
  const std::uint32_t* table =
      F == Formula::linear && spec.needs_table() ? srgb::table(spec.type).data() : nullptr;
  for (; i < pixels; ++i) gray_pixel<F, In, Out>(in + i * In, out + i * Out, spec, table);
}

void gray_on_target(const GraySpec& spec, const void* in, void* out, std::size_t pixels) {
  visit_gray_case(spec, [&](auto which) { gray_case(which, spec, in, out, pixels); });
}

template <class T, Formula F>
void gray_planes_case(const GraySpec spec, const T* first, std::ptrdiff_t plane, T* out,
                      std::size_t pixels) {
  const T* const red = spec.bgr ? first + 2 * plane : first;
  const T* const green = first + plane;
  const T* const blue = spec.bgr ? first : first + 2 * plane;
  std::size_t i = 0;
  if constexpr (F == Formula::convex && Vectors<T>::kExists) {
    const hn::ScalableTag<T> tag;
    for (; i + hn::Lanes(tag) <= pixels; i += hn::Lanes(tag)) {
      hn::StoreU(Vectors<T>::luma(hn::LoadU(tag, red + i), hn::LoadU(tag, green + i),
                                  hn::LoadU(tag, blue + i), spec.weights),
                 tag, out + i);
    }
  }
  const std::uint32_t* table = spec.needs_table() ? srgb::table(spec.type).data() : nullptr;
  for (; i < pixels; ++i) out[i] = luma<F>(red[i], green[i], blue[i], spec.weights, table);
}

void gray_planes_on_target(const GraySpec& spec, const void* in, std::ptrdiff_t plane_bytes,
                           void* out, std::size_t pixels) {
  visit_gray_case(spec, [&]<class T, Formula F, int In, int Out>(GrayCase<T, F, In, Out>) {
    gray_planes_case<T, F>(spec, static_cast<const T*>(in), plane_bytes / std::ptrdiff_t{sizeof(T)},
                           static_cast<T*>(out), pixels);
  });
}

}  // namespace
}  // namespace grayhound::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grayhound::cpu {

void gray(const GraySpec& spec, const void* in, void* out, std::size_t pixels) {
  GRAYHOUND_DISPATCH(gray_on_target)(spec, in, out, pixels);
}

void gray_planes(const GraySpec& spec, const void* in, std::ptrdiff_t plane_bytes, void* out,
                 std::size_t pixels) {
  GRAYHOUND_DISPATCH(gray_planes_on_target)(spec, in, plane_bytes, out, pixels);
}

}  // namespace grayhound::cpu
#endif
