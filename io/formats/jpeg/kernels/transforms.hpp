// The DCT of core/jpeg/dct.hpp. Its rotations are written out as matrices, whose products with
// pairs of 16-bit values are the same integers.

struct Rotations {
  int even[2][2];
  int odd[4][4];
};

inline constexpr Rotations kRotations = [] {
  Rotations matrices{};
  for (int column = 0; column < 4; ++column) {
    Fixed even[4]{};
    Fixed odd[4]{};
    even[column] = odd[column] = 1;
    dct::rotate_even(even[0], even[1]);
    dct::rotate_odd(odd[0], odd[1], odd[2], odd[3]);
    for (int row = 0; row < 4; ++row) {
      if (row < 2 && column < 2) matrices.even[row][column] = static_cast<int>(even[row]);
      matrices.odd[row][column] = static_cast<int>(odd[row]);
    }
  }
  return matrices;
}();

inline constexpr int kOne = 1 << dct::kFractionBits;

/// Says for each of a block's 64 lanes, in eight vectors, which of another eight's it takes.
using Order = std::array<int, kBlockSize>;

/// The steps that bring about an Order. The vectors that supply one result are first blended in
/// groups whose lanes do not clash, so that each group takes only one shuffle.
struct Shuffles {
  constexpr explicit Shuffles(const Order& order) {
    for (int i = 0; i < kBlockSize; ++i)
      lanes[i / kBlockSide][order[i] / kBlockSide] |= 1U << (order[i] % kBlockSide);
    for (int to = 0; to < kBlockSide; ++to) {
      unsigned taken[kBlockSide]{};
      for (int from = 0; from < kBlockSide; ++from) {
        int& group = group_of[to][from];
        while ((taken[group] & lanes[to][from]) != 0) ++group;
        is_first[to][from] = taken[group] == 0;
        taken[group] |= lanes[to][from];
        groups[to] = std::max(groups[to], group + 1);
      }
      for (int group = 0; group < groups[to]; ++group) {
        for (std::size_t byte = 0; byte < kVectorBytes; ++byte) {
          const int lane = order[to * kBlockSide + byte % 16 / 2];
          const bool takes = group_of[to][lane / kBlockSide] == group;
          bytes[to][group][byte] = takes ? lane % kBlockSide * 2 + byte % 2 : 128;
        }
      }
    }
  }

  // The first index is that of the result.
  alignas(kVectorBytes) std::uint8_t bytes[kBlockSide][4][kVectorBytes]{};
  int groups[kBlockSide]{};
  // The second index of these is that of the supplier.
  unsigned lanes[kBlockSide][kBlockSide]{};
  int group_of[kBlockSide][kBlockSide]{};
  bool is_first[kBlockSide][kBlockSide]{};
};

/// Gives one vector of the new order.
template <const Shuffles& Table, int To>
HWY_INLINE I16 reordered(const I16 (&in)[kBlockSide]) {
  I16 blends[Table.groups[To]];
  unrolled<kBlockSide>([&](auto from) GRAYHOUND_INLINED {
    if constexpr (Table.lanes[To][from] != 0) {
      I16& group = blends[Table.group_of[To][from]];
      group = Table.is_first[To][from] ? in[from] : blend<Table.lanes[To][from]>(group, in[from]);
    }
  });
  I16 out = hn::Zero(kI16);
  unrolled<Table.groups[To]>([&](auto group) GRAYHOUND_INLINED {
    const U8 picks = hn::Load(kU8, Table.bytes[To][group]);
    out = hn::Or(out, hn::BitCast(kI16, hn::TableLookupBytesOr0(blends[group], picks)));
  });
  return out;
}

/// Transposes four vectors of four pairs.
HWY_INLINE void transpose_pairs(const I16* in, I16 (&out)[4]) {
  unrolled<2>([&](auto half) GRAYHOUND_INLINED {
    const auto mix = [&](int first) GRAYHOUND_INLINED {
      const I32 a = hn::BitCast(kI32, in[first]);
      const I32 b = hn::BitCast(kI32, in[first + 1]);
      return hn::BitCast(
          kI64, half == 0 ? hn::InterleaveLower(kI32, a, b) : hn::InterleaveUpper(kI32, a, b));
    };
    out[2 * half] = hn::BitCast(kI16, hn::InterleaveLower(kI64, mix(0), mix(2)));
    out[2 * half + 1] = hn::BitCast(kI16, hn::InterleaveUpper(kI64, mix(0), mix(2)));
  });
}

/// The inverse transform takes its eight values in these pairs, whose order takes the fewest
/// shuffles.
inline constexpr int kPaired[kBlockSide] = {0, 4, 1, 3, 2, 6, 5, 7};

/// From zigzag order to the pairs of four columns, and then those of the other four. The columns
/// are in the order of the pairs too, so that the first pass leaves pairs for the second.
inline constexpr Shuffles kZigzagToPairs([] {
  Order zigzag{};
  for (int k = 0; k < kBlockSize; ++k) zigzag[natural_index(k)] = k;
  Order order{};
  for (int i = 0; i < kBlockSize; ++i)
    order[i] =
        zigzag[kPaired[i / 8 % 4 * 2 + i % 2] * kBlockSide + kPaired[i / 32 * 4 + i % 8 / 2]];
  return order;
}());

/// Does four transforms of eight values. `Offset` is added to the results.
template <int Bits, int Offset>
HWY_INLINE void inverse_pass(const I16 (&pairs)[4], I32 (&out)[kBlockSide]) {
  const I32 rounding = hn::Set(kI32, (2 * Offset + 1) << (Bits - 1));
  unrolled<2>([&](auto i) GRAYHOUND_INLINED {
    const I32 base = hn::Add(weigh(pairs[0], word_pair(kOne, i == 0 ? kOne : -kOne)), rounding);
    const I32 turned = weigh(pairs[2], word_pair(kRotations.even[i][0], kRotations.even[i][1]));
    const auto finish = [&](int row, I32 even) GRAYHOUND_INLINED {
      const int* const weights = kRotations.odd[row];
      const I32 odd = hn::Add(weigh(pairs[1], word_pair(weights[0], weights[1])),
                              weigh(pairs[3], word_pair(weights[2], weights[3])));
      out[row] = hn::ShiftRight<Bits>(hn::Add(even, odd));
      out[7 - row] = hn::ShiftRight<Bits>(hn::Sub(even, odd));
    };
    finish(i, hn::Add(base, turned));
    finish(3 - i, hn::Sub(base, turned));
  });
}

/// The least and the greatest sample so far, before they were clamped.
struct Extremes {
  I16 least, greatest;
};

/// Transforms a block for each part. The extremes show any overflow that matters: where the first
/// pass saturates, the samples are far out of range too, and a product with a step wraps around at
/// 16 bits in libjpeg-turbo's vector code as well.
HWY_INLINE void inverse_blocks(const std::int16_t* const (&blocks)[kParts],
                               const QuantisationTable& table, std::uint8_t* samples,
                               std::size_t pitch, Extremes& extremes) {
  I16 coefficients[kBlockSide];
  unrolled<kBlockSide>([&](auto i) GRAYHOUND_INLINED {
    const U16 steps = hn::LoadDup128(kU16, table.steps + i * kBlockSide);
    coefficients[i] = hn::Mul(load_parts(blocks, i * kBlockSide), hn::BitCast(kI16, steps));
  });

  I32 halves[2][kBlockSide];
  unrolled<2>([&](auto half) GRAYHOUND_INLINED {
    I16 pairs[4];
    unrolled<4>([&](auto i) GRAYHOUND_INLINED {
      pairs[i] = reordered<kZigzagToPairs, 4 * decltype(half)::value + i>(coefficients);
    });
    inverse_pass<dct::kFractionBits - dct::kGuardBits, 0>(pairs, halves[half]);
  });
  I16 rows[kBlockSide];
  unrolled<kBlockSide>([&](auto y)
                           GRAYHOUND_INLINED { rows[y] = narrow(halves[0][y], halves[1][y]); });

  static constexpr std::uint8_t kByRows[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  unrolled<2>([&](auto half) GRAYHOUND_INLINED {
    I16 pairs[4];
    I32 columns[kBlockSide];
    transpose_pairs(rows + 4 * half, pairs);
    inverse_pass<dct::kFractionBits + dct::kGuardBits + 3, 128>(pairs, columns);
    const auto four_columns = [&](int x) GRAYHOUND_INLINED {
      const I16 a = narrow(columns[x], columns[x + 1]);
      const I16 b = narrow(columns[x + 2], columns[x + 3]);
      extremes.least = hn::Min(extremes.least, hn::Min(a, b));
      extremes.greatest = hn::Max(extremes.greatest, hn::Max(a, b));
      return hn::BitCast(kI32, hn::TableLookupBytes(narrow(a, b), hn::LoadDup128(kU8, kByRows)));
    };
    const I32 left = four_columns(0);
    const I32 right = four_columns(4);
    std::uint8_t* const to = samples + 4 * half * pitch;
    store_two_rows(hn::BitCast(kU8, hn::InterleaveLower(kI32, left, right)), to, pitch);
    store_two_rows(hn::BitCast(kU8, hn::InterleaveUpper(kI32, left, right)), to + 2 * pitch, pitch);
  });
}

bool inverse_dct(const BlockRow& given, const QuantisationTable& table, std::uint8_t* samples,
                 std::size_t pitch) {
  // The compiler need not load a copy again after each store.
  const BlockRow row = given;
  Extremes extremes{hn::Zero(kI16), hn::Zero(kI16)};
  std::size_t block = 0;
  for (std::size_t x = 0, run_end = row.run; x < row.count; samples += kParts * kBlockSide) {
    const std::int16_t* places[kParts];
    for (const std::int16_t*& place : places) {
      place = x < row.count ? row.first + block * kBlockSize : places[0];
      ++block;
      if (++x < run_end) continue;
      block += row.gap;
      run_end += row.run;
    }
    inverse_blocks(places, table, samples, pitch, extremes);
  }
  constexpr auto kLargest = static_cast<std::int16_t>(kLargestSample);
  return hn::AllFalse(kI16, hn::Or(hn::Lt(extremes.least, hn::Set(kI16, 128 - kLargest)),
                                   hn::Gt(extremes.greatest, hn::Set(kI16, 128 + kLargest))));
}

/// The forward transform takes the sums of opposite values in this order, and then the differences.
inline constexpr int kFolded[4] = {0, 1, 3, 2};

/// Does four transforms, of which each vector of `folded` holds one.
template <int Bits>
HWY_INLINE void forward_pass(const I16* folded, I32 (&out)[kBlockSide]) {
  I16 pairs[4];
  transpose_pairs(folded, pairs);
  const auto descaled = [&](I32 value) GRAYHOUND_INLINED {
    return hn::ShiftRight<Bits>(hn::Add(value, hn::Set(kI32, 1 << (Bits - 1))));
  };
  unrolled<2>([&](auto i) GRAYHOUND_INLINED {
    const I16 sums = hn::Add(pairs[0], pairs[1]);
    if constexpr (Bits < dct::kFractionBits) {
      constexpr int kScale = kOne >> Bits;
      out[4 * i] = weigh(sums, word_pair(kScale, i == 0 ? kScale : -kScale));
    } else {
      out[4 * i] = descaled(weigh(sums, word_pair(kOne, i == 0 ? kOne : -kOne)));
    }
    out[4 * i + 2] = descaled(weigh(hn::Sub(pairs[0], pairs[1]),
                                    word_pair(kRotations.even[i][0], kRotations.even[i][1])));
  });
  unrolled<4>([&](auto i) GRAYHOUND_INLINED {
    const int* const weights = kRotations.odd[i];
    out[2 * i + 1] = descaled(hn::Add(weigh(pairs[2], word_pair(weights[0], weights[1])),
                                      weigh(pairs[3], word_pair(weights[3], weights[2]))));
  });
}

/// Gives the sums and then the differences of opposite samples, for a row of a block in each part.
HWY_INLINE I16 fold_row(const std::uint8_t* samples) {
  static constexpr std::uint8_t kOpposites[] = {0,  7,  1, 6,  3, 4,  2,  5,  0,  7,  1,
                                                6,  3,  4, 2,  5, 8,  15, 9,  14, 11, 12,
                                                10, 13, 8, 15, 9, 14, 11, 12, 10, 13};
  static constexpr std::int16_t kSigns[] = {257, 257, 257, 257, -255, -255, -255, -255};
  return weigh(hn::TableLookupBytes(hn::LoadDup128(kU8, samples), hn::LoadU(kU8, kOpposites)),
               hn::LoadDup128(kI16, kSigns));
}

inline constexpr Shuffles kRowsToZigzag([] {
  Order order{};
  for (int k = 0; k < kBlockSize; ++k) order[k] = natural_index(k);
  return order;
}());

void forward_dct(const std::uint8_t* samples, std::size_t pitch, std::size_t count,
                 const Quantiser& quantiser, std::int16_t* blocks) {
  for (std::size_t x = 0; x < count; x += kParts, blocks += kParts * kBlockSize) {
    // The second half has the rows that are opposite to those of the first.
    I32 halves[2][kBlockSide];
    unrolled<2>([&](auto half) GRAYHOUND_INLINED {
      I16 rows[4];
      unrolled<4>([&](auto i) GRAYHOUND_INLINED {
        const std::size_t y = half == 0 ? kFolded[i] : 7 - kFolded[i];
        rows[i] = fold_row(samples + y * pitch + x * kBlockSide);
      });
      forward_pass<dct::kFractionBits - dct::kGuardBits>(rows, halves[half]);
    });
    I16 columns[kBlockSide];
    unrolled<kBlockSide>([&](auto u) GRAYHOUND_INLINED {
      I32 sums = hn::Add(halves[0][u], halves[1][u]);
      // The samples were not centred on zero, which matters only to these.
      if constexpr (u == 0) sums = hn::Sub(sums, hn::Set(kI32, 2 * 8 * 128 << dct::kGuardBits));
      columns[u] = narrow(sums, hn::Sub(halves[0][u], halves[1][u]));
    });
    unrolled<2>([&](auto half) GRAYHOUND_INLINED {
      forward_pass<dct::kFractionBits + dct::kGuardBits>(columns + 4 * half, halves[half]);
    });

    I16 rows[kBlockSide];
    unrolled<kBlockSide>([&](auto v) GRAYHOUND_INLINED {
      const auto row_of = [&](const std::uint16_t* table) GRAYHOUND_INLINED {
        return hn::LoadDup128(kU16, table + v * kBlockSide);
      };
      const I16 values = narrow(halves[0][v], halves[1][v]);
      const U16 dividends = hn::Add(hn::BitCast(kU16, hn::Abs(values)), row_of(quantiser.halves));
      const U16 quotients = hn::MulHigh(hn::MulHigh(dividends, row_of(quantiser.reciprocals)),
                                        row_of(quantiser.scales));
      rows[v] = times_sign(hn::BitCast(kI16, quotients), values);
    });
    unrolled<kBlockSide>([&](auto i) GRAYHOUND_INLINED {
      store_parts(reordered<kRowsToZigzag, i>(rows), blocks + i * kBlockSide, kBlockSize);
    });
  }
}
