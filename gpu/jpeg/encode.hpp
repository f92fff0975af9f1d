#pragma once

#include "core/jpeg/dct.hpp"
#include "gpu/batch/work.hpp"

// From gray pixels to the bits of a baseline scan, as libjpeg makes them, in separate pieces.
namespace grayhound::gpu::batch {

/// Rounds to nearest, and a half away from zero. The reciprocal is exact for all coefficients.
GRAYHOUND_SHARED int quantise(int value, Divisor divisor) {
  const auto quotient =
      static_cast<int>(std::uint64_t{magnitude(value) + divisor.half} * divisor.reciprocal >> 32U);
  return value < 0 ? -quotient : quotient;
}

inline Divisor divisor_of(std::uint16_t step) {
  const std::uint64_t scaled = std::uint64_t{8} * step;
  return {static_cast<std::uint32_t>(scaled / 2),
          static_cast<std::uint32_t>(divide_up(std::uint64_t{1} << 32U, scaled))};
}

/// Adds bits to zeroed words, from the top down. Other threads may add to the same words.
class BitWriter {
 public:
  GRAYHOUND_SHARED BitWriter(Slice<std::uint32_t> words, std::uint32_t position)
      : words_(words), next_(position / 32), held_(static_cast<int>(position % 32)) {}

  GRAYHOUND_SHARED void put(BitString string) {
    pending_ = pending_ << string.length | string.bits;
    held_ += string.length;
    if (held_ < 32) return;
    held_ -= 32;
    atomic_or(words_[next_++], static_cast<std::uint32_t>(pending_ >> held_));
  }

  GRAYHOUND_SHARED void finish() {
    if (held_ > 0) atomic_or(words_[next_], static_cast<std::uint32_t>(pending_ << (32 - held_)));
  }

 private:
  Slice<std::uint32_t> words_;
  std::uint32_t next_;
  int held_;
  std::uint64_t pending_ = 0;
};

GRAYHOUND_SHARED Slice<std::uint32_t> words_of(const Picture& picture, std::uint32_t piece) {
  return picture.packed.part(piece * Piece::kWords, Piece::kWords);
}

/// Transforms, quantises and Huffman-codes one piece, with a thread for each block.
struct EncodePieces : ThreadBlock<Piece::kBlocks> {
  using Item = Picture;

  /// Room after a piece's bits, for the byte that follows and for reading in whole words.
  static constexpr std::uint32_t kSpareBits = 64;

  struct Shared {
    EncoderCodes codes;
    std::int16_t coefficients[kBlockSize][kThreads];
    int prediction;  ///< For the first block.
    std::uint32_t bits[kThreads];
    PrefixSum sum;
  };

  static std::uint32_t parts(const Picture& picture) { return picture.pieces.size; }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t piece,
                                   const Settings& settings, Shared& shared) {
    const std::uint32_t first = piece * kThreads;
    const std::uint32_t count = least(
        kThreads, picture.gray_pitch / kBlockSide * divide_up(picture.gray_height, 8U) - first);
    for_each(256, [&](std::uint32_t i) {
      shared.codes.dc.of_value[i] = settings.codes->dc.of_value[i];
      shared.codes.ac.of_value[i] = settings.codes->ac.of_value[i];
    });
    for_each(count, [&](std::uint32_t i) {
      if (i == 0) shared.prediction = first == 0 ? 0 : dc_of(picture, first - 1, settings);
      int values[kBlockSize];
      load(picture, first + i, values);
      forward_dct(values);
      for_each_zigzag([&](int k, int index) {
        shared.coefficients[k][i] =
            static_cast<std::int16_t>(quantise(values[index], settings.divisors[k]));
      });
    });
    const std::uint32_t bits = shared.sum.add_up(count, [&](std::uint32_t i) {
      std::uint32_t length = 0;
      for_each_code(i, shared, [&](BitString code) { length += code.length; });
      return shared.bits[i] = length;
    });

    const bool fits = bits + kSpareBits <= Piece::kWords * 32;
    const Slice<std::uint32_t> words = words_of(picture, piece);
    for_each(1, [&](std::uint32_t) { picture.pieces[piece].bits = fits ? bits : 0; });
    if (!fits) return picture.report->doubt();
    for_each((bits + kSpareBits) / 32, [&](std::uint32_t i) { words[i] = 0; });
    shared.sum.visit(count, [&](std::uint32_t i, std::uint32_t position) {
      BitWriter writer(words, position);
      for_each_code(i, shared, [&](BitString code) { writer.put(code); });
      // Ones pad the scan's last byte.
      if (i + 1 == count && piece + 1 == picture.pieces.size) writer.put({0xff, 8});
      writer.finish();
      return shared.bits[i];
    });
  }

  /// A block's samples around zero. A partial block repeats its last column and row.
  GRAYHOUND_SHARED static void load(const Picture& picture, std::uint32_t number,
                                    int (&values)[kBlockSize]) {
    const std::uint32_t pitch = picture.gray_pitch / kBlockSide;
    const std::uint32_t column = number % pitch;
    const std::uint32_t top = number / pitch * kBlockSide;
    const std::uint32_t width = picture.gray_width - column * kBlockSide;
    const Slice<const Samples> rows = picture.gray.as<const Samples>();
    GRAYHOUND_UNROLL
    for (int y = 0; y < kBlockSide; ++y) {
      const Samples samples = rows[least(top + y, picture.gray_height - 1) * pitch + column];
      int* const row = values + y * kBlockSide;
      row[0] = samples.get(0) - 128;
      GRAYHOUND_UNROLL
      for (std::uint32_t x = 1; x < kBlockSide; ++x)
        row[x] = x < width ? samples.get(static_cast<int>(x)) - 128 : row[x - 1];
    }
  }

  GRAYHOUND_SHARED static int dc_of(const Picture& picture, std::uint32_t number,
                                    const Settings& settings) {
    int values[kBlockSize];
    load(picture, number, values);
    int sum = 0;
    GRAYHOUND_UNROLL
    for (const int value : values) sum += value;
    return quantise(sum, settings.divisors[0]);
  }

  template <class Use>
  GRAYHOUND_SHARED static void for_each_code(std::uint32_t block, const Shared& shared,
                                             const Use& use) {
    const int prediction = block == 0 ? shared.prediction : shared.coefficients[0][block - 1];
    use(encode_symbol(shared.codes.dc, 0, shared.coefficients[0][block] - prediction));
    int run = 0;
    for (int k = 1; k < kBlockSize; ++k) {
      const int value = shared.coefficients[k][block];
      if (value == 0) {
        ++run;
        continue;
      }
      for (; run > 15; run -= 16) use(encode_symbol(shared.codes.ac, 15, 0));
      use(encode_symbol(shared.codes.ac, run, value));
      run = 0;
    }
    if (run > 0) use(encode_symbol(shared.codes.ac, 0, 0));
  }
};

}  // namespace grayhound::gpu::batch
