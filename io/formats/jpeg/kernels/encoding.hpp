// Huffman coding without a branch for each block or symbol. The coefficients that get a symbol are
// first gathered from all the blocks, then vectors find their symbols, and then the codes are
// joined four at a time.

/// For each set of eight lanes, the byte shuffle that moves them to the front.
inline constexpr auto kGathers = [] {
  std::array<std::array<std::uint8_t, 16>, 256> gathers{};
  for (unsigned set = 0; set < 256; ++set) {
    for (unsigned byte = 0, to = 0; byte < 16; ++byte) {
      if ((set >> (byte / 2) & 1U) != 0) gathers[set][to++] = byte;
    }
  }
  return gathers;
}();

/// Bit k says whether the block's kth coefficient is not zero.
HWY_INLINE std::uint64_t find_nonzero(const std::int16_t* block) {
  std::uint64_t zeros = 0;
  unrolled<kBlockSize / kVectorBytes>([&](auto i) GRAYHOUND_INLINED {
    const std::int16_t* const first = block + i * kVectorBytes;
    zeros |=
        std::uint64_t{find_zeros(hn::Load(kI16, first), hn::Load(kI16, first + kVectorBytes / 2))}
        << (i * kVectorBytes);
  });
  return ~zeros;
}

/// The symbols of a run of blocks.
struct Symbols {
  static constexpr std::size_t kRoom = kMostEncodedBlocks * kBlockSize + 2 * kVectorBytes;

  /// These hold the coefficients, and later their additional bits.
  alignas(kVectorBytes) std::int16_t values[kRoom];
  /// After a first entry for the block before, the low bytes are twice the coefficients' indices.
  alignas(kVectorBytes) std::uint16_t places[kRoom];
  /// These are indices of SymbolCodes.
  alignas(kVectorBytes) std::uint16_t names[kRoom];
  std::size_t count;
};

/// Takes the first and the last coefficient of each block, and the others that are not zero. Where
/// the last one is zero, it stands for the end of the block.
HWY_NOINLINE void gather(const std::int16_t* blocks, std::size_t count, int& prediction,
                         Symbols& symbols) {
  const hn::Full128<std::uint8_t> bytes;
  symbols.places[0] = 2 * (kBlockSize - 1);
  std::size_t found = 0;
  int before = prediction;
  for (const std::int16_t* block = blocks; block != blocks + count * kBlockSize;
       block += kBlockSize) {
    const std::uint64_t wanted = find_nonzero(block) | 1U | std::uint64_t{1} << 63U;
    const std::size_t first = found;
    unrolled<kBlockSide>([&](auto i) GRAYHOUND_INLINED {
      const std::uint64_t set = wanted >> (8 * i) & 255U;
      const auto picks = hn::LoadU(bytes, kGathers[set].data());
      const auto values = hn::BitCast(bytes, hn::Load(kPartI16, block + 8 * i));
      hn::StoreU(hn::BitCast(kPartI16, hn::TableLookupBytes(values, picks)), kPartI16,
                 symbols.values + found);
      hn::StoreU(hn::BitCast(kPartU16, hn::Add(picks, hn::Set(bytes, 16 * i))), kPartU16,
                 symbols.places + 1 + found);
      found += std::popcount(set);
    });
    symbols.values[first] = static_cast<std::int16_t>(block[0] - before);
    before = block[0];
  }
  prediction = before;
  symbols.count = found;
}

HWY_INLINE void name_symbols(Symbols& symbols) {
  // The first three give the width of a number from each of its nibbles. The others give the two
  // bytes of a mask of that width.
  static constexpr std::uint8_t kTables[][16] = {
      {0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4},
      {0, 5, 6, 6, 7, 7, 7, 7, 8, 8, 8, 8, 8, 8, 8, 8},
      {0, 9, 10, 10, 11, 11, 11, 11, 12, 12, 12, 12, 12, 12, 12, 12},
      {0, 1, 3, 7, 15, 31, 63, 127, 255, 255, 255, 255, 255},
      {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 7, 15}};
  const auto look_up = [&](int table, I16 index) GRAYHOUND_INLINED {
    return hn::BitCast(
        kI16, hn::TableLookupBytes(hn::LoadDup128(kU8, kTables[table]), hn::BitCast(kU8, index)));
  };
  const I16 nibble = hn::Set(kI16, 15);
  const std::size_t count = symbols.count;
  for (std::size_t i = 0; i < count; i += kVectorBytes / 2) {
    const I16 values = hn::Load(kI16, symbols.values + i);
    const I16 magnitudes = hn::Abs(values);
    const I16 sizes = hn::Max(hn::Max(look_up(0, hn::And(magnitudes, nibble)),
                                      look_up(1, hn::And(hn::ShiftRight<4>(magnitudes), nibble))),
                              look_up(2, hn::ShiftRight<8>(magnitudes)));
    const I16 masks = hn::Or(look_up(3, sizes), hn::ShiftLeft<8>(look_up(4, sizes)));
    hn::Store(hn::And(hn::Add(values, hn::ShiftRight<15>(values)), masks), kI16,
              symbols.values + i);
    const U16 steps =
        hn::Sub(hn::LoadU(kU16, symbols.places + i + 1), hn::Load(kU16, symbols.places + i));
    hn::Store(hn::Or(hn::ShiftRight<5>(hn::ShiftLeft<8>(steps)), hn::BitCast(kU16, sizes)), kU16,
              symbols.names + i);
  }
}

inline constexpr int kJoined = 4;

HWY_INLINE std::uint64_t bits_of(const Symbols& symbols, std::size_t i, const SymbolCodes& codes) {
  return codes.bits[symbols.names[i]] | static_cast<std::uint16_t>(symbols.values[i]);
}

/// Writes groups of symbols from `first` on. Returns the first that is too long for one word.
HWY_NOINLINE std::size_t put_joined(const Symbols& symbols, std::size_t first,
                                    const SymbolCodes& codes, BitWriter& given) {
  BitWriter writer = given;
  for (const std::size_t end = symbols.count; first < end; first += kJoined) {
    std::uint64_t bits = 0;
    unsigned total = 0;
    unrolled<kJoined>([&](auto i) GRAYHOUND_INLINED {
      const unsigned length = codes.lengths[symbols.names[first + i]];
      bits = bits << (length % 64) | bits_of(symbols, first + i, codes);
      total += length;
    });
    if (total > BitWriter::kMostBits) break;
    writer.put(bits, total);
  }
  given = writer;
  return first;
}

void encode(const std::int16_t* blocks, std::size_t count, const SymbolCodes& codes,
            int& prediction, BitWriter& writer) {
  Symbols symbols;
  gather(blocks, count, prediction, symbols);
  name_symbols(symbols);
  // The symbol 0 has no bits, and fills up the last group.
  std::fill_n(symbols.names + symbols.count, kJoined, 0);
  std::fill_n(symbols.values + symbols.count, kJoined, 0);
  for (std::size_t i = 0; (i = put_joined(symbols, i, codes, writer)) < symbols.count; ++i) {
    const std::uint64_t bits = bits_of(symbols, i, codes);
    const unsigned length = codes.lengths[symbols.names[i]];
    if (length > 32) writer.put(bits >> 32U, length - 32);
    writer.put(static_cast<std::uint32_t>(bits), std::min(length, 32U));
  }
}
