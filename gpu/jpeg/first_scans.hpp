#pragma once

#include "gpu/batch/work.hpp"
#include "gpu/jpeg/bit_reader.hpp"

// Decodes sequential scans, and the first scans of progressive bands, with a thread for each
// subsequence.
//
// A Huffman decoder that starts in a wrong state soon falls into step with the codes (Weißenberger
// and Schmidt, arXiv 2111.09219). So each subsequence is first walked from a guess, and again for
// as long as its entry state differs from its predecessor's exit state. A segment's first entry is
// known, so once none differs, all are right. The block counts then tell where each one writes.
namespace grayhound::gpu::batch {

/// The parts that the three stages share.
template <std::uint32_t Threads>
struct FirstScanStage : ThreadBlock<Threads> {
  using Item = Scan;
  using Base = ThreadBlock<Threads>;
  using Base::any_thread, Base::each_thread, Base::for_each, Base::kThreads;
  using typename Base::PrefixSum;

  struct Shared {
    JpegScan header;
    HuffmanDecoder decoders[3][2];  ///< By slot, for DC and for AC.
    std::uint32_t stale[kThreads];
    std::uint32_t stale_count;
    PrefixSum sum;
  };

  static std::uint32_t parts(const Scan& scan) {
    return divide_up(scan.subsequences.size, kThreads);
  }

  GRAYHOUND_SHARED static void prepare(const Scan& scan, Shared& shared) {
    const JpegScan& header = scan.header;
    for_each(1, [&](std::uint32_t) {
      shared.header = header;
      for (int i = 0; i < header.slot_count; ++i) {
        HuffmanDecoder* const decoders = shared.decoders[i];
        if (header.has_dc()) decoders[0].use(scan.tables[header.slots[i].dc_table], Coding::dc, 0);
        if (header.has_ac())
          decoders[1].use(scan.tables[header.slots[i].ac_table], header.ac_coding(), header.al);
      }
    });
    each_thread([&](std::uint32_t thread) {
      for (int i = 0; i < header.slot_count; ++i) {
        if (header.has_dc()) shared.decoders[i][0].fill(static_cast<int>(thread), kThreads);
        if (header.has_ac()) shared.decoders[i][1].fill(static_cast<int>(thread), kThreads);
      }
    });
  }

  /// Finds a subsequence's exit state and counts its blocks. It passes over flaws, since the entry
  /// state may be a guess.
  GRAYHOUND_SHARED static void walk(const Scan& scan, const Shared& shared, Subsequence& own) {
    if (own.closes) return;
    const int ss = shared.header.ss;
    const int se = shared.header.se;
    const int period = scan.period;
    const std::uint32_t end = own.end;
    int k = own.entry.k;
    int place = own.entry.place;
    std::uint32_t blocks = 0;
    const HuffmanDecoder* decoders = shared.decoders[shared.header.mcu[place].slot];
    BitReader bits(scan.data, own.begin + own.entry.overrun);
    while (bits.position() < end) {
      const std::uint32_t window = bits.window();
      const Symbol symbol = decoders[k == 0 ? 0 : 1].decode(window);
      bits.skip(symbol.length());
      k += symbol.advance();
      if (k <= se) continue;
      blocks += symbol.advance() == Symbol::kEndOfBand ? symbol.eob_run(window) : 1;
      k = ss;
      place = place + 1 == period ? 0 : place + 1;
      decoders = shared.decoders[shared.header.mcu[place].slot];
    }
    own.exit = {static_cast<std::uint8_t>(bits.position() - end), static_cast<std::uint8_t>(k),
                static_cast<std::uint8_t>(place)};
    own.blocks = blocks;
  }

  /// Walks the subsequences after `first` and before `end` until each agrees with the one before.
  /// Returns false if that takes too long.
  GRAYHOUND_SHARED static bool settle(const Scan& scan, std::uint32_t first, std::uint32_t end,
                                      Shared& shared) {
    // Only a flat area keeps a decoder out of step, and this many cover 60 million flat pixels
    // at the least.
    constexpr int kMostRounds = 4096;
    for (int round = 0; round < kMostRounds; ++round) {
      for_each(1, [&](std::uint32_t) { shared.stale_count = 0; });
      // The list puts the few stale ones on neighbouring threads, so that most warps can rest.
      const bool found = any_thread([&](std::uint32_t thread) {
        bool stale = false;
        for (std::uint32_t i = first + 1 + thread; i < end; i += kThreads) {
          Subsequence& own = scan.subsequences[i];
          if (own.opener == i || own.entry == scan.subsequences[i - 1].exit) continue;
          stale = true;
          const std::uint32_t place = atomic_add(shared.stale_count, 1);
          if (place >= kThreads) break;
          shared.stale[place] = i;
          own.entry = scan.subsequences[i - 1].exit;
        }
        return stale;
      });
      if (!found) return true;
      each_thread([&](std::uint32_t thread) {
        if (thread < shared.stale_count)
          walk(scan, shared, scan.subsequences[shared.stale[thread]]);
      });
    }
    return false;
  }
};

/// Brings the subsequences within each thread block into step.
struct Synchronise : FirstScanStage<128> {
  static std::uint32_t parts(const Scan& scan) {
    const bool all_open_segments = scan.subsequences.size == scan.header.segment_count();
    return all_open_segments ? 0 : FirstScanStage::parts(scan);
  }

  GRAYHOUND_SHARED static void run(const Scan& scan, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const std::uint32_t first = part * kThreads;
    const std::uint32_t end = least(first + kThreads, scan.subsequences.size);
    prepare(scan, shared);
    for_each(end - first,
             [&](std::uint32_t i) { walk(scan, shared, scan.subsequences[first + i]); });
    settle(scan, first, end, shared);
  }
};

/// Brings those thread blocks into step with each other, and numbers the scan's blocks. One thread
/// block goes through all of a scan's subsequences, so it is a large one.
struct NumberBlocks : FirstScanStage<768> {
  static std::uint32_t parts(const Scan& scan) { return least(Synchronise::parts(scan), 1U); }

  GRAYHOUND_SHARED static void run(const Scan& scan, std::uint32_t, const Settings&,
                                   Shared& shared) {
    const Slice<Subsequence> all = scan.subsequences;
    if (all.size > Synchronise::kThreads) {
      prepare(scan, shared);
      if (!settle(scan, 0, all.size, shared)) scan.report->doubt();
    }
    shared.sum.add_up(all.size, [&](std::uint32_t i) { return all[i].blocks; });
    shared.sum.visit(all.size, [&](std::uint32_t i, std::uint32_t before) {
      all[i].blocks_before = before;
      return all[i].blocks;
    });
  }
};

/// Writes the AC coefficients and the DC differences.
struct DecodeFirstScans : FirstScanStage<128> {
  GRAYHOUND_SHARED static void run(const Scan& scan, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const std::uint32_t first = part * kThreads;
    prepare(scan, shared);
    for_each(least(kThreads, scan.subsequences.size - first), [&](std::uint32_t i) {
      if (!decode(scan, shared, scan.subsequences[first + i])) scan.report->doubt();
    });
  }

  /// Returns false unless the symbols are valid, and the segment holds exactly its blocks.
  GRAYHOUND_SHARED static bool decode(const Scan& scan, const Shared& shared,
                                      const Subsequence& own) {
    const JpegScan& header = shared.header;
    const std::uint32_t skipped = own.blocks_before - scan.subsequences[own.opener].blocks_before;
    const std::uint32_t last = header.blocks_before(own.segment + 1);
    if (skipped > last - header.blocks_before(own.segment)) return false;
    std::uint32_t number = header.blocks_before(own.segment) + skipped;

    // Copies, which the compiler need not load again after each store.
    const Slice<Block> blocks = scan.blocks;
    const Slice<std::uint32_t> dc = scan.dc;
    const int ss = header.ss;
    const int se = header.se;
    const int scale = 1 << header.al;
    const std::uint32_t end = own.end;

    int k = own.entry.k;
    BlockCursor cursor(header, number);
    std::uint32_t block = cursor.block();
    const HuffmanDecoder* decoders = shared.decoders[cursor.slot()];
    BitReader bits(scan.data, own.begin + own.entry.overrun);
    while (bits.position() < end && number < last) {
      const std::uint32_t window = bits.window();
      const Symbol symbol = decoders[k == 0 ? 0 : 1].decode(window);
      bits.skip(symbol.length());
      k += symbol.advance();
      const bool ends_band = symbol.advance() == Symbol::kEndOfBand;
      if (!ends_band) {
        if (k > se + 1) return false;
        const int value = symbol.value(window) * scale;
        if (k == 1) {
          dc[block] = static_cast<std::uint32_t>(value);
        } else {
          blocks[block].at[k - 1] = static_cast<std::int16_t>(value);
        }
      }
      if (k <= se) continue;
      k = ss;
      if (ends_band && symbol.size() > 0) {
        number += symbol.eob_run(window);
        cursor = BlockCursor(header, number);
      } else {
        ++number;
        cursor.next();
      }
      block = cursor.block();
      decoders = shared.decoders[cursor.slot()];
    }
    return own.closes ? number == last && bits.is_at_padding(end)
                      : number <= last && bits.position() >= end;
  }
};

}  // namespace grayhound::gpu::batch
