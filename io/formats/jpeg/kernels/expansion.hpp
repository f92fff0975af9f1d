// The second of the two steps that own/tokens.hpp describes.

/// The coefficients of one token, and their index.
struct Window {
  hn::Vec<hn::Full128<std::uint16_t>> values;
  std::size_t first;

  HWY_INLINE void store(std::int16_t* blocks) const {
    hn::StoreU(hn::BitCast(kPartI16, values), kPartI16, blocks + first);
  }
};

/// Moves `done` past the token.
HWY_INLINE Window window_of(const Token& token, const Pattern* patterns, std::uint32_t& done) {
  const Pattern& pattern = token.pattern_in(patterns);
  const auto range = hn::Load(kPartU16, pattern.range);
  const auto raised = hn::Mul(hn::Set(kPartU16, token.bits), hn::Load(kPartU16, pattern.raise));
  // This is the standard's EXTEND: additional bits that begin with 0 are a negative value.
  const auto is_positive = hn::BitCast(kPartU16, hn::ShiftRight<15>(hn::BitCast(kPartI16, raised)));
  const auto offset = hn::AndNot(is_positive, hn::Sub(range, hn::Set(kPartU16, 1)));
  const std::size_t first = done + pattern.skip;
  done = pattern.after(done);
  return {hn::Sub(hn::MulHigh(raised, range), offset), first};
}

std::uint32_t expand(const Pattern* patterns, std::span<const Token>& tokens, std::int16_t* blocks,
                     std::uint32_t done, std::uint32_t end) {
  // Taking several together spares tests, and keeps their loads ahead of their stores.
  constexpr int kTogether = 6;
  const Token* token = tokens.data();
  const Token* const last = token + tokens.size();
  for (; last - token >= kTogether; token += kTogether) {
    Window windows[kTogether];
    std::uint32_t after = done;
    unrolled<kTogether>(
        [&](auto i) GRAYHOUND_INLINED { windows[i] = window_of(token[i], patterns, after); });
    if (after >= end) break;
    unrolled<kTogether>([&](auto i) GRAYHOUND_INLINED { windows[i].store(blocks); });
    done = after;
  }
  for (; token != last && done < end; ++token) window_of(*token, patterns, done).store(blocks);
  tokens = {token, last};
  return done;
}
