// The scans of a progressive frame (ITU-T T.81, annex G), under the rules of gpu/jpeg: all symbols
// are valid, and each segment holds exactly its blocks.

/// Reads one entropy-coded segment.
class SegmentReader {
 public:
  HWY_INLINE SegmentReader(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
                           std::uint32_t segment)
      : next_(data + index.segments[scan.first_segment + segment] / 8),
        end_(data + index.segments[scan.first_segment + segment + 1] / 8) {}

  /// Makes at least 56 bits available. The load's address does not wait for the latest symbol.
  HWY_INLINE void refill() {
    bits_ |= word_at(next_) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56U;
  }
  [[nodiscard]] HWY_INLINE std::uint32_t window() const {
    return static_cast<std::uint32_t>(bits_ >> 32U);
  }
  HWY_INLINE void skip(unsigned count) {
    bits_ <<= count;
    count_ -= count;
  }
  /// Shifts up to 63 bits into `to`. At least 32 must be available.
  HWY_INLINE void append(std::uint64_t& to, unsigned count) {
    if (HWY_UNLIKELY(count > 32)) {
      append_available(to, 32);
      refill();
      count -= 32;
    }
    append_available(to, count);
  }

  /// Whether it has certainly passed the end, beyond the word that it may have loaded ahead.
  [[nodiscard]] HWY_INLINE bool has_overrun() const { return next_ - end_ > 8; }
  /// Whether only the padding of the last byte is left.
  [[nodiscard]] HWY_INLINE bool is_at_padding() const { return next_ - end_ == count_ / 8; }

 private:
  HWY_INLINE void append_available(std::uint64_t& to, unsigned count) {
    to = to << count | bits_ >> 1U >> (63 - count);
    skip(count);
  }

  const std::uint8_t* next_;
  const std::uint8_t* end_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

bool decode_dc(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
               std::int16_t* dc) {
  HuffmanDecoder decoders[3];
  for (int i = 0; i < scan.slot_count && !scan.is_refinement(); ++i) {
    decoders[i].use(index.tables[scan.slots[i].dc_table], Coding::dc, 0);
    decoders[i].fill(0, 1);
  }
  const int scale = 1 << scan.al;
  BlockCursor cursor(scan, 0);
  for (std::uint32_t segment = 0, block = 0; segment < scan.segment_count(); ++segment) {
    SegmentReader reader(index, scan, data, segment);
    int predictions[3]{};
    for (const std::uint32_t last = scan.blocks_before(segment + 1); block < last; ++block) {
      reader.refill();
      const std::uint32_t window = reader.window();
      std::int16_t& value = dc[cursor.block()];
      if (scan.is_refinement()) {
        value = static_cast<std::int16_t>(value | static_cast<int>(window >> 31U) * scale);
        reader.skip(1);
      } else {
        const Symbol symbol = decoders[cursor.slot()].decode(window);
        const int coefficient = (predictions[cursor.slot()] += symbol.value(window)) * scale;
        if (symbol.advance() != 1 || magnitude(coefficient) > kLargestCoefficient) return false;
        value = static_cast<std::int16_t>(coefficient);
        reader.skip(symbol.length());
      }
      if (reader.has_overrun()) return false;
      cursor.next();
    }
    if (!reader.is_at_padding()) return false;
  }
  return true;
}

/// Takes one symbol in each turn, with no branch at the end of a block, since blocks are short.
bool decode_first_ac(const JpegScan& scan, const HuffmanDecoder& decoder, SegmentReader reader,
                     AcPlane plane, std::size_t block, std::size_t last) {
  const unsigned ss = scan.ss;
  const unsigned se = scan.se;
  const unsigned al = scan.al;
  for (unsigned k = ss; block < last;) {
    reader.refill();
    const std::uint32_t window = reader.window();
    const Symbol symbol = decoder.decode(window);
    reader.skip(symbol.length());
    k += symbol.advance();
    // An end of band writes to the coefficient that has no meaning.
    const unsigned ends_band = symbol.advance() == Symbol::kEndOfBand ? 1 : 0;
    const unsigned index = (k - 1) & (ends_band - 1);
    if (HWY_UNLIKELY(index > se || reader.has_overrun())) return false;
    const unsigned bits = symbol.additional_bits(window);
    const unsigned largest = (1U << symbol.size()) - 1;
    const unsigned is_negative = 2 * bits <= largest ? 1 : 0;
    plane.blocks[block * kBlockSize + index] =
        static_cast<std::int16_t>((bits - (largest & -is_negative)) << al);
    plane.nonzero[block] |= std::uint64_t{largest} << 63U >> index;
    const unsigned ends_block = k > se ? 1 : 0;
    block += ends_block + ((largest + bits) & -ends_band);
    k += (ss - k) & -ends_block;
  }
  return block == last && reader.is_at_padding();
}

/// Before Zen 3, AMD's processors take hundreds of cycles for the instruction that deposits bits.
HWY_INLINE bool has_quick_pdep() {
  return HWY_TARGET != HWY_SSE4 && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
}

/// Puts the low bits of `bits` at the places of the ones in `mask`.
template <bool UsesPdep>
HWY_INLINE std::uint64_t deposit(std::uint64_t bits, std::uint64_t mask) {
#if HWY_TARGET != HWY_SSE4
  if constexpr (UsesPdep) return _pdep_u64(bits, mask);
#endif
  std::uint64_t result = 0;
  for (; mask != 0; mask &= mask - 1, bits >>= 1U) result |= mask & -mask & -(bits & 1U);
  return result;
}

/// Goes down through the ones of a mask.
template <bool UsesPdep>
struct Descent {
  /// Passes `count` of those that are left, and gives the last of them.
  HWY_INLINE std::uint64_t pass(int count) {
    left -= count;
    if constexpr (UsesPdep) return deposit<true>(std::uint64_t{1} << left, mask);
    std::uint64_t one = 0;
    for (; count > 0; --count) mask ^= one = std::bit_floor(mask);
    return one;
  }

  std::uint64_t mask;
  int left = std::popcount(mask);
};

/// Moves the coefficients that `mask` names away from zero by `step`.
HWY_INLINE void correct(std::int16_t* block, std::uint64_t mask, I16 step) {
  constexpr int kCount = kVectorBytes / 2;
  static constexpr std::uint16_t kBits[] = {32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                                            128,   64,    32,   16,   8,    4,    2,   1};
  const I16 bits = hn::BitCast(kI16, hn::LoadU(kU16, kBits));
  unrolled<kBlockSize / kCount>([&](auto i) GRAYHOUND_INLINED {
    const I16 part = hn::Set(kI16, static_cast<std::int16_t>(mask << (i * kCount) >> 48U));
    const I16 values = hn::Load(kI16, block + i * kCount);
    const I16 change = hn::IfThenElseZero(hn::TestBit(part, bits), times_sign(step, values));
    hn::Store(hn::Add(values, change), kI16, block + i * kCount);
  });
}

/// A symbol's run counts only zeros, and a correction bit follows it for each other coefficient
/// that it passes. So the masks give the place of the new coefficient and the number of those bits.
template <bool UsesPdep>
bool refine_ac(const JpegScan& scan, const HuffmanDecoder& decoder, SegmentReader reader,
               AcPlane plane, std::size_t block, std::size_t last) {
  const int lowest = kBlockSize - 1 - scan.se;
  const std::uint64_t band = (~std::uint64_t{0} >> scan.ss) & (~std::uint64_t{0} << lowest);
  const int step = 1 << scan.al;
  const I16 steps = hn::Set(kI16, static_cast<std::int16_t>(step));
  std::uint32_t eob_run = 0;
  for (; block < last; ++block) {
    std::int16_t* const coefficients = plane.blocks + block * kBlockSize;
    const std::uint64_t nonzero = plane.nonzero[block] & band;
    int nonzeros_left = std::popcount(nonzero);
    std::uint64_t corrections = 0;
    if (eob_run == 0) {
      Descent<UsesPdep> zeros{band & ~nonzero};
      std::uint64_t added = 0;
      while (true) {
        reader.refill();
        const std::uint32_t window = reader.window();
        const Symbol symbol = decoder.decode(window);
        reader.skip(symbol.length());
        if (symbol.advance() > zeros.left) {
          if (symbol.advance() != Symbol::kEndOfBand) return false;
          eob_run = symbol.eob_run(window);
          break;
        }
        const std::uint64_t bit = zeros.pass(symbol.advance());
        const int place = __builtin_ctzll(bit);
        const int passed = nonzeros_left + lowest + zeros.left - place;
        reader.append(corrections, passed);
        nonzeros_left -= passed;
        // A run of 16 zeros has no additional bit, and leaves its last one zero.
        const auto sign = static_cast<int>(window >> (32 - symbol.length()) & 1U);
        coefficients[kBlockSize - 1 - place] =
            static_cast<std::int16_t>((2 * sign - 1) * step & -symbol.size());
        added |= bit * symbol.size();
        if (place == lowest) break;
      }
      plane.nonzero[block] |= added;
    }
    eob_run -= eob_run > 0 ? 1 : 0;
    if (nonzero != 0) {
      reader.refill();
      reader.append(corrections, nonzeros_left);
      correct(coefficients, deposit<UsesPdep>(corrections, nonzero), steps);
    }
    if (reader.has_overrun()) return false;
  }
  return eob_run == 0 && reader.is_at_padding();
}

bool decode_ac(const JpegIndex& index, const JpegScan& scan, const std::uint8_t* data,
               AcPlane plane) {
  HuffmanDecoder decoder;
  decoder.use(index.tables[scan.slots[0].ac_table], scan.ac_coding(), scan.al);
  decoder.fill(0, 1);
  const auto decode = !scan.is_refinement() ? decode_first_ac
                      : has_quick_pdep()    ? refine_ac<true>
                                            : refine_ac<false>;
  for (std::uint32_t segment = 0; segment < scan.segment_count(); ++segment) {
    if (!decode(scan, decoder, SegmentReader(index, scan, data, segment), plane,
                scan.blocks_before(segment), scan.blocks_before(segment + 1))) {
      return false;
    }
  }
  return true;
}
