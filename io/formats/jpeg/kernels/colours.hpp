// Upsampling and colour conversion, with libjpeg's arithmetic, which gpu/jpeg/pixels.hpp has in
// plain form. The even and the odd pixels of a vector are worked on apart, which widens them
// without any shuffle.

HWY_INLINE I16 even_bytes(U8 bytes) {
  return hn::And(hn::BitCast(kI16, bytes), hn::Set(kI16, 255));
}
HWY_INLINE I16 odd_bytes(U8 bytes) {
  return hn::BitCast(kI16, hn::ShiftRight<8>(hn::BitCast(kU16, bytes)));
}
/// The lanes of both must lie between 0 and 255.
HWY_INLINE I16 joined_bytes(I16 even, I16 odd) { return hn::Or(even, hn::ShiftLeft<8>(odd)); }

void double_width(const std::uint8_t* near, const std::uint8_t* far, bool is_full_height,
                  std::uint8_t* out, std::size_t width) {
  const I16 even_rounding = hn::Set(kI16, is_full_height ? 4 : 8);
  const I16 odd_rounding = hn::Set(kI16, is_full_height ? 8 : 7);
  for (std::size_t x = 0; x < width; x += 2 * kVectorBytes) {
    // This gives every fourth pixel, of the pairs of samples that begin at an offset.
    const auto between = [&](int offset, int first, I16 rounding) GRAYHOUND_INLINED {
      const int second = 4 - first;
      const I16 nears =
          weigh(hn::LoadU(kU8, near + x / 2 + offset), byte_pair(3 * first, 3 * second));
      const I16 fars = weigh(hn::LoadU(kU8, far + x / 2 + offset), byte_pair(first, second));
      return hn::ShiftRight<4>(hn::Add(hn::Add(nears, fars), rounding));
    };
    store_in_turn(joined_bytes(between(-1, 1, even_rounding), between(0, 3, odd_rounding)),
                  joined_bytes(between(0, 1, even_rounding), between(1, 3, odd_rounding)), out + x);
  }
}

void double_height(const std::uint8_t* near, const std::uint8_t* far, bool is_odd_row,
                   std::uint8_t* out, std::size_t width) {
  const I16 rounding = hn::Set(kI16, is_odd_row ? 2 : 1);
  const auto between = [&](U8 pairs) GRAYHOUND_INLINED {
    return hn::ShiftRight<2>(hn::Add(weigh(pairs, byte_pair(3, 1)), rounding));
  };
  for (std::size_t x = 0; x < width; x += kVectorBytes) {
    const U8 nears = hn::LoadU(kU8, near + x);
    const U8 fars = hn::LoadU(kU8, far + x);
    hn::StoreU(narrow(between(hn::InterleaveLower(kU8, nears, fars)),
                      between(hn::InterleaveUpper(kU8, nears, fars))),
               kU8, out + x);
  }
}

/// Whether a rounding multiplication of twice the chroma by `factor` / 2^15 gives what JFIF's
/// `exact` / 2^16 does.
constexpr bool rounds_alike(int factor, int exact) {
  for (int chroma = -128; chroma < 128; ++chroma) {
    if ((2 * chroma * factor + 16384) >> 15 != (chroma * exact + 32768) >> 16) return false;
  }
  return true;
}

inline constexpr int kCrToRed = 22970, kCbToBlue = 29033;
static_assert(rounds_alike(kCrToRed, 91881) && rounds_alike(kCbToBlue, 116130));

/// Rounds two vectors of sums that have 16 bits of fraction.
HWY_INLINE I16 rounded(I32 lower, I32 upper) {
  const I32 half = hn::Set(kI32, 32768);
  return narrow(hn::ShiftRight<16>(hn::Add(lower, half)), hn::ShiftRight<16>(hn::Add(upper, half)));
}

/// Gives red, green and blue, not yet clamped.
HWY_INLINE void to_rgb(I16 y, I16 twice_cb, I16 twice_cr, I16 (&rgb)[3]) {
  const I16 to_green = word_pair(-22554 / 2, -46802 / 2);
  rgb[0] = hn::Add(y, hn::MulFixedPoint15(twice_cr, hn::Set(kI16, kCrToRed)));
  rgb[1] = hn::Add(y, rounded(weigh(hn::InterleaveLower(kI16, twice_cb, twice_cr), to_green),
                              weigh(hn::InterleaveUpper(kI16, twice_cb, twice_cr), to_green)));
  rgb[2] = hn::Add(y, hn::MulFixedPoint15(twice_cb, hn::Set(kI16, kCbToBlue)));
}

/// Gives the colours of the even pixels from `x` on, and those of the odd ones.
HWY_INLINE void load_colours(const SampleRows& samples, std::size_t x, I16 (&even)[3],
                             I16 (&odd)[3]) {
  U8 bytes[3];
  unrolled<3>([&](auto i) GRAYHOUND_INLINED { bytes[i] = hn::LoadU(kU8, samples.rows[i] + x); });
  if (!samples.is_ycbcr) {
    return unrolled<3>([&](auto i) GRAYHOUND_INLINED {
      even[i] = even_bytes(bytes[i]);
      odd[i] = odd_bytes(bytes[i]);
    });
  }
  const auto twice = [&](int i, I16 weights) GRAYHOUND_INLINED {
    return hn::Sub(weigh(bytes[i], weights), hn::Set(kI16, 256));
  };
  to_rgb(even_bytes(bytes[0]), twice(1, byte_pair(2, 0)), twice(2, byte_pair(2, 0)), even);
  to_rgb(odd_bytes(bytes[0]), twice(1, byte_pair(0, 2)), twice(2, byte_pair(0, 2)), odd);
}

/// Clamps the even and the odd pixels to bytes, in the order of the pixels.
HWY_INLINE U8 clamped(I16 even, I16 odd) {
  static constexpr std::uint8_t kInTurn[] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
  return hn::TableLookupBytes(narrow(even, odd), hn::LoadDup128(kU8, kInTurn));
}

/// Calls `make(x, to)` for each vector of pixels from `x` on. The last one may go through a copy.
template <std::size_t Channels>
HWY_INLINE void for_each_vector(std::size_t x, std::size_t width, std::uint8_t* out,
                                const auto& make) {
  std::uint8_t rest[Channels * kVectorBytes];
  for (; x < width; x += kVectorBytes)
    make(x, x + kVectorBytes <= width ? out + Channels * x : rest);
  const std::size_t left = width % kVectorBytes;
  std::memcpy(out + Channels * (width - left), rest, Channels * left);
}

void make_rgb(const SampleRows& given, std::uint8_t* out) {
  const SampleRows samples = given;
  for_each_vector<3>(0, samples.width, out, [&](std::size_t x, std::uint8_t* to) GRAYHOUND_INLINED {
    I16 even[3];
    I16 odd[3];
    load_colours(samples, x, even, odd);
    hn::StoreInterleaved3(clamped(even[0], odd[0]), clamped(even[1], odd[1]),
                          clamped(even[2], odd[2]), kU8, to);
  });
}

/// Whether red, green or blue may need clamping in any pixel. Each differs from the luma by no more
/// than these simple multiples of the chroma.
HWY_INLINE bool may_clamp(U8 y, U8 cb, U8 cr) {
  const U8 neutral = hn::Set(kU8, 128);
  const U8 cbs[] = {hn::SaturatedSub(cb, neutral), hn::SaturatedSub(neutral, cb)};
  const U8 crs[] = {hn::SaturatedSub(cr, neutral), hn::SaturatedSub(neutral, cr)};
  const auto and_half = [&](U8 whole, U8 halved) GRAYHOUND_INLINED {
    return hn::Add(whole, hn::AverageRound(halved, hn::Zero(kU8)));
  };
  const auto reach = [&](int way) GRAYHOUND_INLINED {
    return hn::Max(hn::Max(and_half(crs[way], crs[way]), and_half(crs[1 - way], cbs[1 - way])),
                   hn::SaturatedAdd(cbs[way], cbs[way]));
  };
  return has_ones(hn::Or(hn::SaturatedSub(reach(0), hn::Not(y)), hn::SaturatedSub(reach(1), y)));
}

void make_gray(const SampleRows& given, const GrayWeights& gray, std::uint8_t* out) {
  const std::int32_t* const weights = gray.fixed;
  const SampleRows samples = given;
  // The factors have 15 bits. Green has the largest weight, so each of two pairs takes half of it.
  const I16 red_green = word_pair(weights[0], weights[1] / 2);
  const I16 blue_green = word_pair(weights[2], (weights[1] + 1) / 2);
  const auto gray_of = [&](I16(&rgb)[3]) GRAYHOUND_INLINED {
    unrolled<3>([&](auto i) GRAYHOUND_INLINED {
      rgb[i] = hn::Min(hn::Max(rgb[i], hn::Zero(kI16)), hn::Set(kI16, 255));
    });
    return rounded(hn::Add(weigh(hn::InterleaveLower(kI16, rgb[0], rgb[1]), red_green),
                           weigh(hn::InterleaveLower(kI16, rgb[2], rgb[1]), blue_green)),
                   hn::Add(weigh(hn::InterleaveUpper(kI16, rgb[0], rgb[1]), red_green),
                           weigh(hn::InterleaveUpper(kI16, rgb[2], rgb[1]), blue_green)));
  };
  const auto convert = [&](std::size_t x, std::uint8_t* to) GRAYHOUND_INLINED {
    I16 even[3];
    I16 odd[3];
    load_colours(samples, x, even, odd);
    hn::StoreU(hn::BitCast(kU8, joined_bytes(gray_of(even), gray_of(odd))), kU8, to);
  };
  std::size_t x = 0;
  if (gray.give_luma && samples.is_ycbcr) {
    // The vectors that need converting are listed, since a branch for each could not be foreseen.
    std::uint16_t listed[65536 / kVectorBytes];
    std::size_t count = 0;
    for (; x + kVectorBytes <= samples.width; x += kVectorBytes) {
      const U8 y = hn::LoadU(kU8, samples.rows[0] + x);
      listed[count] = static_cast<std::uint16_t>(x);
      count +=
          may_clamp(y, hn::LoadU(kU8, samples.rows[1] + x), hn::LoadU(kU8, samples.rows[2] + x))
              ? 1
              : 0;
      hn::StoreU(y, kU8, out + x);
    }
    for (const std::size_t first : std::span(listed, count)) convert(first, out + first);
  }
  for_each_vector<1>(x, samples.width, out, convert);
}
