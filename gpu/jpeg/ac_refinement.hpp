#pragma once

#include "gpu/batch/work.hpp"
#include "gpu/jpeg/bit_reader.hpp"

namespace grayhound::gpu::batch {

/// Decodes a component's AC refinement scans, one after the other. A part is a component.
///
/// Such a scan has a correction bit for each coefficient that is not zero yet, so a decoder that
/// does not know its block cannot fall into step. One thread must go through the symbols. It only
/// finds where each block begins, in two dependent loads a symbol. The other threads prepare those
/// loads' tables, and decode the blocks.
struct RefineAc : ThreadBlock<64> {
  using Item = Picture;

  /// The bits whose symbols are looked up ahead, since any of them may begin one.
  static constexpr std::uint32_t kLookaheadBits = 6144;
  /// More than a block can take: a code and a sign for each coefficient, and the end of its band.
  static constexpr std::uint32_t kLongestBlock = kBlockSize * (kLongestCode + 3);

  /// In the lookahead, the advances of a symbol that ends several blocks, and of an invalid one.
  static constexpr int kEobRun = Symbol::kEndOfBand + 1, kInvalid = kEobRun + 1;

  /// How far the one thread has come in a scan.
  struct Progress {
    std::uint32_t block, position, segment, eob_run;
  };

  struct Start {
    std::uint32_t position;
    bool in_eob_run;
  };

  /// What a block's zeros and other coefficients mean for the length of its data.
  struct alignas(4) History {
    /// For each n from 1: how many of the band's nonzero coefficients precede its nth zero.
    /// kBlockSize where it has no such zero, up to the largest n that a symbol can ask for.
    std::uint8_t before_zero[kBlockSize + kInvalid];
    std::uint8_t nonzeros;
  };
  static_assert(sizeof(History) / 4 % 2 == 1, "the threads' histories must lie in different banks");

  struct Shared {
    HuffmanDecoder decoder;
    Progress progress;
    /// The lookahead. Bytes need no unpacking, which would lengthen the chain of loads by half.
    std::uint8_t lengths[kLookaheadBits], advances[kLookaheadBits];
    History histories[kThreads];
    Start starts[kThreads];
    std::int16_t coefficients[kBlockSize][kThreads];
  };

  static std::uint32_t parts(const Picture& picture) {
    return picture.has_ac_refinement ? picture.frame.component_count : 0;
  }

  GRAYHOUND_SHARED static void run(const Picture& picture, std::uint32_t component, const Settings&,
                                   Shared& shared) {
    for (std::uint32_t i = 0; i < picture.scans.size; ++i) {
      const JpegScan& header = picture.scans[i].header;
      if (header.ac_coding() != Coding::ac_refinement ||
          header.slots[0].component != static_cast<int>(component)) {
        continue;
      }
      if (!refine(picture.scans[i], shared)) return picture.report->doubt();
    }
  }

  GRAYHOUND_SHARED static bool refine(const Scan& scan, Shared& shared) {
    const JpegScan& header = scan.header;
    for_each(1, [&](std::uint32_t) {
      shared.decoder.use(scan.tables[header.slots[0].ac_table], Coding::ac_refinement, header.al);
      shared.progress = {0, scan.segments[0], 0, 0};
    });
    each_thread(
        [&](std::uint32_t thread) { shared.decoder.fill(static_cast<int>(thread), kThreads); });
    std::uint32_t origin = look_ahead(scan, scan.segments[0], shared);
    for (std::uint32_t first = 0; first < header.block_count(); first += kThreads) {
      const std::uint32_t count = least(kThreads, header.block_count() - first);
      const auto block = [&](std::uint32_t i) -> Block& {
        return scan.blocks[BlockCursor(header, first + i).block()];
      };
      for_each(count, [&](std::uint32_t i) { load(header, block(i), i, shared); });
      while (true) {
        const auto fails = [&](std::uint32_t i) {
          return i == 0 && !locate(scan, first + count, origin, shared);
        };
        if (any_thread(fails)) return false;
        if (shared.progress.block == first + count) break;
        origin = look_ahead(scan, shared.progress.position, shared);
      }
      for_each(count, [&](std::uint32_t i) { decode(scan, block(i), i, shared); });
    }
    return true;
  }

  /// Fills the lookahead from `position` or just before. Returns the bit at which it begins.
  GRAYHOUND_SHARED static std::uint32_t look_ahead(const Scan& scan, std::uint32_t position,
                                                   Shared& shared) {
    constexpr std::uint32_t kRun = 8;
    const std::uint32_t origin = position / kRun * kRun;
    for_each(kLookaheadBits / kRun, [&](std::uint32_t run) {
      const std::uint32_t window = BitReader(scan.data, origin + run * kRun).window();
      GRAYHOUND_UNROLL
      for (std::uint32_t i = 0; i < kRun; ++i) {
        const Symbol symbol = shared.decoder.decode(window << i);
        const bool ends_several = symbol.advance() == Symbol::kEndOfBand && symbol.size() > 0;
        shared.lengths[run * kRun + i] = static_cast<std::uint8_t>(symbol.length());
        shared.advances[run * kRun + i] =
            static_cast<std::uint8_t>(ends_several ? kEobRun : least(symbol.advance(), kInvalid));
      }
    });
    return origin;
  }

  GRAYHOUND_SHARED static void load(const JpegScan& header, Block block, std::uint32_t thread,
                                    Shared& shared) {
    History& history = shared.histories[thread];
    const int ss = header.ss;
    const int se = header.se;
    int zeros = 0;
    int nonzeros = 0;
    GRAYHOUND_UNROLL
    for (std::uint8_t& count : history.before_zero) count = kBlockSize;
    GRAYHOUND_UNROLL
    for (int k = 1; k < kBlockSize; ++k) {
      shared.coefficients[k][thread] = block.at[k];
      if (k < ss || k > se) continue;
      if (block.at[k] != 0) {
        ++nonzeros;
      } else {
        history.before_zero[++zeros] = static_cast<std::uint8_t>(nonzeros);
      }
    }
    history.nonzeros = static_cast<std::uint8_t>(nonzeros);
  }

  struct LastSymbol {
    std::uint32_t place;         ///< In the lookahead.
    std::uint32_t total_length;  ///< Of all the block's symbols, without the correction bits.
    int advance;
    bool overruns;  ///< It needs more zeros than the band has left, as an end of band does.
  };

  /// Goes through a block's symbols, which begin at `start` in the lookahead.
  GRAYHOUND_SHARED static LastSymbol pass_symbols(std::uint32_t start, const History& history,
                                                  int band, const Shared& shared) {
    // Volatile, so that the next symbol's load is not put off until after the test.
    const volatile std::uint8_t* const advances = shared.advances;
    std::uint32_t place = start;
    std::uint32_t end = start;
    int advance = advances[place];
    for (int zeros = 0;;) {
      zeros += advance;
      end += shared.lengths[place];
      const int corrections = history.before_zero[zeros];
      const int next_advance = advances[end + corrections];
      if (zeros + corrections >= band)
        return {place, end - start, advance, zeros + corrections > band};
      place = end + corrections;
      advance = next_advance;
    }
  }

  /// Finds the starts of the blocks before `stop`, as far as the lookahead reaches. Returns false
  /// unless their symbols are valid, and each segment holds exactly its blocks.
  GRAYHOUND_SHARED static bool locate(const Scan& scan, std::uint32_t stop, std::uint32_t origin,
                                      Shared& shared) {
    const JpegScan& header = scan.header;
    const int band = header.se - header.ss + 1;
    auto [block, position, segment, eob_run] = shared.progress;
    std::uint32_t last = header.blocks_before(segment + 1);
    std::uint32_t end = scan.segments[segment + 1];
    while (block < stop && position + kLongestBlock <= origin + kLookaheadBits) {
      const History& history = shared.histories[block % kThreads];
      shared.starts[block % kThreads] = {position, eob_run > 0};
      if (eob_run > 0) {
        --eob_run;
      } else {
        const LastSymbol symbol = pass_symbols(position - origin, history, band, shared);
        if (symbol.overruns && symbol.advance != Symbol::kEndOfBand) {
          if (symbol.advance != kEobRun) return false;
          const std::uint32_t window = BitReader(scan.data, origin + symbol.place).window();
          eob_run = shared.decoder.decode(window).eob_run(window) - 1;
        }
        position += symbol.total_length;
      }
      position += history.nonzeros;
      if (position > end) return false;
      if (++block < last) continue;
      if (eob_run > 0 || end - position >= 8) return false;
      if (last == header.block_count()) break;
      position = end;
      last = header.blocks_before(++segment + 1);
      end = scan.segments[segment + 1];
    }
    shared.progress = {block, position, segment, eob_run};
    return true;
  }

  /// Decodes a block whose symbols locate() has found valid.
  GRAYHOUND_SHARED static void decode(const Scan& scan, Block& to, std::uint32_t thread,
                                      Shared& shared) {
    const int se = scan.header.se;
    const int bit = 1 << scan.header.al;
    BitReader bits(scan.data, shared.starts[thread].position);
    // The zeros up to and with the one that becomes `value`. At the end of a band, too many.
    int zeros = shared.starts[thread].in_eob_run ? Symbol::kEndOfBand : 0;
    int value = 0;
    for (int k = scan.header.ss; k <= se; ++k) {
      if (zeros == 0) {
        const std::uint32_t window = bits.window();
        const Symbol symbol = shared.decoder.decode(window);
        bits.skip(symbol.length());
        zeros = symbol.advance();
        value = symbol.value(window);
      }
      std::int16_t& coefficient = shared.coefficients[k][thread];
      if (coefficient != 0) {
        if (bits.take_bit())
          coefficient = static_cast<std::int16_t>(coefficient + (coefficient > 0 ? bit : -bit));
      } else if (--zeros == 0) {
        coefficient = static_cast<std::int16_t>(value * bit);
      }
    }
    Block block{};
    GRAYHOUND_UNROLL
    for (int k = 1; k < kBlockSize; ++k) block.at[k] = shared.coefficients[k][thread];
    to = block;
  }
};

}  // namespace grayhound::gpu::batch
