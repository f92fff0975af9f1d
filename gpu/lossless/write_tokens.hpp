#pragma once

#include "gpu/batch/work.hpp"
#include "gpu/lossless/deflate_codes.hpp"

namespace grayhound::gpu::batch {

/// Puts one thread's symbols at rising places, four to a store.
class SymbolWriter {
 public:
  GRAYHOUND_SHARED SymbolWriter(Slice<Symbols> symbols, std::uint32_t first)
      : words_(symbols.as<std::uint64_t>()), first_(first / 4), current_(first_) {}

  GRAYHOUND_SHARED void put(std::uint32_t place, std::uint32_t symbol) {
    if (place / 4 != current_) {
      // Only the first and the last word can have symbols of other threads too.
      if (current_ == first_) {
        finish();
      } else {
        words_[current_] = word_;
      }
      current_ = place / 4;
      word_ = 0;
    }
    word_ |= std::uint64_t{symbol} << place % 4 * 16;
  }

  GRAYHOUND_SHARED void finish() const {
    if (word_ != 0) atomic_or(words_[current_], word_);
  }

 private:
  Slice<std::uint64_t> words_;
  std::uint32_t first_, current_;
  std::uint64_t word_ = 0;
};

/// Decodes the stretches of the true runs once more, and puts each token at its first byte.
struct WriteTokens : ThreadBlock<Stretch::kSubsequences> {
  using Item = Stream;

  struct Shared {
    CodeLengths lengths;
    DeflateCodes codes;
  };

  static std::uint32_t parts(const Stream& stream) { return stream.runs.size; }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const std::uint32_t count = least(stream.report->stretches, stream.stretches.size);
    for (std::uint32_t i = part; i < count; i += stream.runs.size) {
      const Stretch& stretch = stream.stretches[i];
      const Run& run = stream.runs[stretch.run];
      // A run that has stopped may have stretches of a block that it did not finish.
      if (run.offset == kNowhere || stretch.offset >= run.bytes) continue;
      if (stretch.step == 0) {
        write_stored(stream, stretch, run.offset + stretch.offset);
      } else {
        write_coded(stream, stretch, run.offset + stretch.offset, shared);
      }
    }
  }

  GRAYHOUND_SHARED static void write_stored(const Stream& stream, const Stretch& stretch,
                                            std::uint32_t offset) {
    const Slice<const std::uint8_t> bytes =
        stream.data.as<const std::uint8_t>().part(stretch.begin / 8, stretch.count);
    const Slice<Symbols> symbols = stream.symbols;
    // Each step takes the bytes of one word of symbols.
    const std::uint32_t lead = offset % 4;
    for_each(divide_up(lead + bytes.size, 4U), [&](std::uint32_t i) {
      std::uint64_t word = 0;
      GRAYHOUND_UNROLL
      for (std::uint32_t k = 0; k < 4; ++k) {
        if (const std::uint32_t at = 4 * i + k - lead; at < bytes.size)
          word |= std::uint64_t{Symbols::kLiteral + bytes[at]} << 16 * k;
      }
      std::uint64_t& to = symbols.as<std::uint64_t>()[offset / 4 + i];
      if (i == 0 || 4 * i + 4 > lead + bytes.size) {
        atomic_or(to, word);
      } else {
        to = word;
      }
    });
  }

  GRAYHOUND_SHARED static void write_coded(const Stream& stream, const Stretch& stretch,
                                           std::uint32_t offset, Shared& shared) {
    for_each(CodeLengths::kCount,
             [&](std::uint32_t i) { shared.lengths.of[i] = stretch.lengths.of[i]; });
    shared.codes.build<ThreadBlock>(shared.lengths);
    for_each(stretch.count, [&](std::uint32_t i) {
      const std::uint32_t start = stretch.begin + i * stretch.step, limit = start + stretch.step;
      DeflateBits bits(stream.data, start + stretch.overruns[i]);
      std::uint32_t place = offset + stretch.bytes_before[i];
      SymbolWriter writer(stream.symbols, place);
      for (std::uint32_t before = Symbols::kSame; bits.place() < limit;) {
        Token token = shared.codes.next(bits);
        if (token.stops()) break;
        if (token.symbol >= Symbols::kCopy + place) {
          // The match reaches back before the stream.
          stream.report->doubt();
          token.symbol = Symbols::kLiteral;
        }
        // Equal tokens become one, so that a long run is not a long chain of matches.
        if (token.symbol != before) writer.put(place, token.symbol);
        before = token.symbol;
        const std::uint32_t end = place + token.bytes;
        const std::uint32_t tile = (end - 1) / Symbols::kTileBytes * Symbols::kTileBytes;
        if (tile >= place) writer.put(tile, token.symbol);
        place = end;
      }
      writer.finish();
    });
  }
};

}  // namespace grayhound::gpu::batch
