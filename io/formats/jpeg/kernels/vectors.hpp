// The vectors of the kernels, and the instructions of x86 for which Highway 1.0.3 has no name.

namespace hn = hwy::HWY_NAMESPACE;

// With AVX-512 the vectors keep the width of AVX2, and gain its further registers.
inline constexpr std::size_t kVectorBytes = HWY_TARGET == HWY_SSE4 ? 16 : 32;
/// Bytes move cheaply only within each part of 128 bits, so the transforms give a block to each.
inline constexpr std::size_t kParts = kVectorBytes / 16;

template <class T>
using Tag = hn::FixedTag<T, kVectorBytes / sizeof(T)>;
inline constexpr Tag<std::uint8_t> kU8{};
inline constexpr Tag<std::int16_t> kI16{};
inline constexpr Tag<std::uint16_t> kU16{};
inline constexpr Tag<std::int32_t> kI32{};
inline constexpr Tag<std::int64_t> kI64{};
inline constexpr hn::Full128<std::int16_t> kPartI16{};
inline constexpr hn::Full128<std::uint16_t> kPartU16{};

using U8 = hn::Vec<Tag<std::uint8_t>>;
using I16 = hn::Vec<Tag<std::int16_t>>;
using U16 = hn::Vec<Tag<std::uint16_t>>;
using I32 = hn::Vec<Tag<std::int32_t>>;

#undef GRAYHOUND_X86
#if HWY_TARGET == HWY_SSE4
#define GRAYHOUND_X86(name) _mm_##name
#else
#define GRAYHOUND_X86(name) _mm256_##name
#endif

// These saturate. Each part of the result has the lanes of that part of `a`, and then those of `b`.
HWY_INLINE I16 narrow(I32 a, I32 b) { return {GRAYHOUND_X86(packs_epi32)(a.raw, b.raw)}; }
HWY_INLINE U8 narrow(I16 a, I16 b) { return {GRAYHOUND_X86(packus_epi16)(a.raw, b.raw)}; }

HWY_INLINE bool has_ones(U8 bytes) {
#if HWY_TARGET == HWY_SSE4
  return _mm_testz_si128(bytes.raw, bytes.raw) == 0;
#else
  return _mm256_testz_si256(bytes.raw, bytes.raw) == 0;
#endif
}

/// Takes those lanes of each part from `b` whose bit is set.
template <unsigned Lanes>
HWY_INLINE I16 blend(I16 a, I16 b) {
  return {GRAYHOUND_X86(blend_epi16)(a.raw, b.raw, Lanes)};
}

/// Gives `a` times the sign of `b`.
HWY_INLINE I16 times_sign(I16 a, I16 b) { return {GRAYHOUND_X86(sign_epi16)(a.raw, b.raw)}; }

// These weigh and add each pair of neighbouring lanes.
HWY_INLINE I32 weigh(I16 pairs, I16 weights) {
  return {GRAYHOUND_X86(madd_epi16)(pairs.raw, weights.raw)};
}
HWY_INLINE I16 weigh(U8 pairs, I16 signed_bytes) {
  return {GRAYHOUND_X86(maddubs_epi16)(pairs.raw, signed_bytes.raw)};
}

HWY_INLINE I16 word_pair(int first, int second) {
  return hn::BitCast(kI16, hn::Set(kI32, second * 65536 + (first & 65535)));
}
HWY_INLINE I16 byte_pair(int first, int second) {
  return hn::Set(kI16, static_cast<std::int16_t>(second * 256 + (first & 255)));
}

/// Loads each part from a place of its own.
HWY_INLINE I16 load_parts(const std::int16_t* const (&places)[kParts], std::size_t offset) {
#if HWY_TARGET == HWY_SSE4
  return hn::LoadU(kI16, places[0] + offset);
#else
  return hn::Combine(kI16, hn::LoadU(kPartI16, places[1] + offset),
                     hn::LoadU(kPartI16, places[0] + offset));
#endif
}

HWY_INLINE void store_parts(I16 parts, std::int16_t* first, [[maybe_unused]] std::size_t step) {
#if HWY_TARGET == HWY_SSE4
  hn::StoreU(parts, kI16, first);
#else
  hn::StoreU(hn::LowerHalf(kPartI16, parts), kPartI16, first);
  hn::StoreU(hn::UpperHalf(kPartI16, parts), kPartI16, first + step);
#endif
}

/// Gives a bit for each lane of `a` and then of `b`, which is set if the lane is zero.
HWY_INLINE std::uint32_t find_zeros(I16 a, I16 b) {
  auto bytes = GRAYHOUND_X86(packs_epi16)(a.raw, b.raw);
#if HWY_TARGET != HWY_SSE4
  bytes = _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
#endif
  return GRAYHOUND_X86(movemask_epi8)(GRAYHOUND_X86(cmpeq_epi8)(bytes, hn::Zero(kU8).raw));
}

/// Each part has eight samples of one row, and then eight of the next.
HWY_INLINE void store_two_rows(U8 samples, std::uint8_t* first, std::size_t pitch) {
#if HWY_TARGET != HWY_SSE4
  samples = {_mm256_permute4x64_epi64(samples.raw, _MM_SHUFFLE(3, 1, 2, 0))};
#endif
  const hn::Half<Tag<std::uint8_t>> half;
  hn::StoreU(hn::LowerHalf(half, samples), half, first);
  hn::StoreU(hn::UpperHalf(half, samples), half, first + pitch);
}

/// Stores the lanes of the two in turn.
HWY_INLINE void store_in_turn(I16 even, I16 odd, std::uint8_t* to) {
  hn::StoreInterleaved2(even, odd, kI16, reinterpret_cast<std::int16_t*>(to));
}
