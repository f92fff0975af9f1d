#pragma once

#include "gpu/batch/work.hpp"
#include "gpu/lossless/deflate_codes.hpp"

namespace grayhound::gpu::batch {

/// Goes through the blocks of a run, and records as stretches where their tokens and their bytes
/// lie. Each step uses up a stretch, which bounds the work that false headers can cause.
struct MeasureBlocks : ThreadBlock<Stretch::kSubsequences> {
  using Item = Stream;

  /// A decoder that begins at a wrong bit has mostly fallen into step after so many.
  static constexpr std::uint32_t kRunUpBits = 512;
  static constexpr std::uint32_t kLeastStep = 256, kMostStep = 4096;

  struct Header {
    enum Kind : std::uint8_t { kStored, kFixed, kDynamic, kInvalid };

    Kind kind;
    bool is_last;
    std::uint32_t end;           ///< The block's data begins at this bit.
    std::uint32_t stored_bytes;  ///< This is 0 for the other kinds.
  };

  /// A subsequence has the tokens that begin in it, up to any that stops the block.
  struct Subsequence {
    enum State : std::uint8_t { kGoesOn, kEndsBlock, kFails };

    std::uint32_t entry, exit;  ///< Its first token, and the one after its last, begin here.
    std::uint32_t bytes;
    State state;
  };

  struct Shared {
    Header header;
    CodeLengths lengths;
    DeflateCodes codes;
    Subsequence subsequences[kThreads];
    std::uint32_t entries[kThreads];
    PrefixSum sums;
    std::uint32_t cell;
  };

  /// This is how far a run has got.
  struct Progress {
    std::uint32_t bit, bytes;
  };

  static std::uint32_t parts(const Stream& stream) { return stream.runs.size; }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t number, const Settings&,
                                   Shared& shared) {
    Progress done{stream.runs[number].begin, 0};
    if (done.bit == kNowhere) return;
    Run::Ending ending = Run::Ending::stopped;
    while (ending == Run::Ending::stopped) {
      const Header header = read_header(stream, done.bit, shared);
      Progress next{header.end, done.bytes};
      if (header.kind == Header::kInvalid ||
          !(header.kind == Header::kStored ? measure_stored(stream, number, header, next, shared)
                                           : measure_coded(stream, number, next, shared)))
        break;
      done = next;
      if (header.is_last) {
        ending = Run::Ending::at_last_block;
      } else if (done.bit < stream.packed.end &&
                 stream.runs[stream.segment_of(done.bit)].begin == done.bit) {
        ending = Run::Ending::at_run;
      }
    }
    for_each(1, [&](std::uint32_t) {
      Run& own = stream.runs[number];
      own.end = done.bit;
      own.bytes = done.bytes;
      own.ending = ending;
    });
  }

  /// Also leaves the lengths of the block's codes in shared memory.
  GRAYHOUND_SHARED static Header read_header(const Stream& stream, std::uint32_t place,
                                             Shared& shared) {
    const bool is_fixed = (DeflateBits(stream.data, place).peek() >> 1U & 3U) == Header::kFixed;
    for_each(CodeLengths::kCount, [&](std::uint32_t i) {
      const std::uint32_t fixed = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < 288 ? 8 : 5;
      shared.lengths.of[i] = is_fixed ? fixed : 0;
    });
    for_each(1, [&](std::uint32_t) {
      DeflateBits bits(stream.data, place);
      Header header{};
      header.is_last = bits.take(1) != 0;
      header.kind = static_cast<Header::Kind>(bits.take(2));
      bool is_valid = true;
      if (header.kind == Header::kStored) {
        bits.skip((0 - bits.place()) % 8);
        header.stored_bytes = bits.take(16);
        is_valid = (header.stored_bytes ^ bits.take(16)) == 0xffff;
      } else if (header.kind == Header::kDynamic) {
        is_valid = read_code_lengths(bits, [&](std::uint32_t symbol, std::uint32_t length) {
          shared.lengths.of[symbol] = length;
        });
      }
      header.end = bits.place();
      if (!is_valid || header.end + 8 * header.stored_bytes > stream.packed.end)
        header.kind = Header::kInvalid;
      shared.header = header;
    });
    return shared.header;
  }

  /// Moves past the bytes of a new stretch. Gives null if there is no room for them, or for it.
  GRAYHOUND_SHARED static Stretch* add_stretch(const Stream& stream, std::uint32_t run,
                                               Progress& progress, std::uint32_t step,
                                               std::uint32_t count, std::uint32_t bytes,
                                               Shared& shared) {
    if (bytes > stream.packed.bytes - stream.window.size - progress.bytes) return nullptr;
    for_each(1, [&](std::uint32_t) {
      shared.cell = atomic_add(stream.report->stretches, 1);
      if (shared.cell >= stream.stretches.size) return;
      Stretch& stretch = stream.stretches[shared.cell];
      stretch.run = run;
      stretch.offset = progress.bytes;
      stretch.begin = progress.bit;
      stretch.step = step;
      stretch.count = count;
    });
    progress.bytes += bytes;
    const std::uint32_t number = read_together(shared.cell);
    return number < stream.stretches.size ? &stream.stretches[number] : nullptr;
  }

  GRAYHOUND_SHARED static bool measure_stored(const Stream& stream, std::uint32_t run,
                                              const Header& header, Progress& progress,
                                              Shared& shared) {
    const std::uint32_t bytes = header.stored_bytes;
    if (add_stretch(stream, run, progress, 0, bytes, bytes, shared) == nullptr) return false;
    progress.bit += 8 * bytes;
    return true;
  }

  GRAYHOUND_SHARED static bool measure_coded(const Stream& stream, std::uint32_t run,
                                             Progress& progress, Shared& shared) {
    shared.codes.build<ThreadBlock>(shared.lengths);
    for (Subsequence last{}; last.state != Subsequence::kEndsBlock; progress.bit = last.exit) {
      const std::uint32_t begin = progress.bit, step = step_from(stream, begin);
      const std::uint32_t count = synchronise(stream, begin, step, shared);
      last = shared.subsequences[count - 1];
      if (last.state == Subsequence::kFails) return false;
      const std::uint32_t bytes =
          shared.sums.add_up(count, [&](std::uint32_t i) { return shared.subsequences[i].bytes; });
      Stretch* const stretch = add_stretch(stream, run, progress, step, count, bytes, shared);
      if (stretch == nullptr) return false;
      shared.sums.visit(count, [&](std::uint32_t i, std::uint32_t before) {
        stretch->overruns[i] = shared.subsequences[i].entry - (begin + i * step);
        stretch->bytes_before[i] = before;
        return shared.subsequences[i].bytes;
      });
      for_each(CodeLengths::kCount,
               [&](std::uint32_t i) { stretch->lengths.of[i] = shared.lengths.of[i]; });
    }
    return true;
  }

  /// Shares the bits up to the next known header among the threads.
  GRAYHOUND_SHARED static std::uint32_t step_from(const Stream& stream, std::uint32_t place) {
    std::uint32_t end = least(stream.packed.end, place + kThreads * kMostStep);
    for (std::uint32_t i = stream.segment_of(place);
         i <= stream.segment_of(end) && i < stream.runs.size; ++i) {
      if (stream.runs[i].begin > place) end = least(end, stream.runs[i].begin);
    }
    return greatest(divide_up(end - place, kThreads), kLeastStep);
  }

  /// Decodes until each subsequence begins where the one before it ends, as far as the first that
  /// stops. Returns their number. Each round puts at least one more of them right.
  GRAYHOUND_SHARED static std::uint32_t synchronise(const Stream& stream, std::uint32_t begin,
                                                    std::uint32_t step, Shared& shared) {
    const Slice<const std::uint32_t> data = stream.data;
    const std::uint32_t end = stream.packed.end;
    const auto decode = [&](std::uint32_t i, DeflateBits bits) {
      Subsequence own{bits.place(), 0, 0, Subsequence::kGoesOn};
      for (const std::uint32_t limit = least(begin + (i + 1) * step, end); bits.place() < limit;) {
        const Token token = shared.codes.next(bits);
        if (token.stops()) {
          own.state = token.symbol == Token::kEnd ? Subsequence::kEndsBlock : Subsequence::kFails;
          break;
        }
        own.bytes += token.bytes;
      }
      own.exit = bits.place();
      if (own.exit > end || (own.exit == end && own.state == Subsequence::kGoesOn))
        own.state = Subsequence::kFails;
      shared.subsequences[i] = own;
    };
    each_thread([&](std::uint32_t i) {
      const std::uint32_t start = begin + i * step;
      DeflateBits bits(data, start < end ? start - least(i * step, kRunUpBits) : start);
      while (bits.place() < start) shared.codes.next(bits);
      decode(i, bits);
    });
    for (;;) {
      // A stale subsequence is marked by an even number, and one that stops by an odd one.
      const std::uint32_t first = least_of(shared.cell, kThreads, [&](std::uint32_t i) {
        const Subsequence& own = shared.subsequences[i];
        const bool follows = i > 0 && shared.subsequences[i - 1].state == Subsequence::kGoesOn;
        shared.entries[i] = follows ? shared.subsequences[i - 1].exit : own.entry;
        if (shared.entries[i] != own.entry) return 2 * i;
        return own.state != Subsequence::kGoesOn || i == kThreads - 1 ? 2 * i + 1 : kNowhere;
      });
      if (first % 2 == 1) return first / 2 + 1;
      each_thread([&](std::uint32_t i) {
        if (shared.entries[i] != shared.subsequences[i].entry)
          decode(i, DeflateBits(data, shared.entries[i]));
      });
    }
  }
};

/// Follows the runs from the first, and gives each true one its place in the output.
struct ChainRuns : ThreadBlock<128> {
  using Item = Stream;

  /// One thread follows the chain, and would wait far longer for global memory.
  static constexpr std::uint32_t kAtOnce = 512;

  struct Chain {
    std::uint32_t next;  ///< This is the number of a run, or nowhere once the chain has ended.
    std::uint32_t bit, bytes;
    bool has_last_block;
  };

  struct Shared {
    Run runs[kAtOnce];
    Chain chain;
  };

  static std::uint32_t parts(const Stream& stream) { return stream.runs.size > 0 ? 1 : 0; }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t, const Settings&,
                                   Shared& shared) {
    Chain chain{0, stream.packed.begin, stream.window.size, false};
    while (chain.next != kNowhere) {
      const std::uint32_t first = chain.next, count = least(kAtOnce, stream.runs.size - first);
      for_each(count, [&](std::uint32_t i) { shared.runs[i] = stream.runs[first + i]; });
      for_each(1, [&](std::uint32_t) { shared.chain = follow(stream, chain, count, shared); });
      chain = shared.chain;
    }
    const Slice<std::uint16_t> symbols = stream.symbols.as<std::uint16_t>();
    for_each(stream.window.size,
             [&](std::uint32_t i) { symbols[i] = Symbols::kLiteral + stream.window[i]; });
    for_each(1, [&](std::uint32_t) {
      stream.report->bytes = chain.bytes;
      stream.report->end = chain.bit;
      stream.report->has_last_block = chain.has_last_block ? 1 : 0;
    });
  }

  GRAYHOUND_SHARED static Chain follow(const Stream& stream, Chain chain, std::uint32_t count,
                                       const Shared& shared) {
    const Slice<Run> runs = stream.runs;
    const std::uint32_t room = stream.packed.bytes, origin = stream.first_segment_bit();
    for (const std::uint32_t first = chain.next; chain.next - first < count;) {
      const Run run = shared.runs[chain.next - first];
      if (run.bytes > room - chain.bytes) return {kNowhere, chain.bit, chain.bytes, false};
      runs[chain.next].offset = chain.bytes;
      chain = {
          run.ending == Run::Ending::at_run ? (run.end - origin) / Run::kSegmentBits : kNowhere,
          run.end, chain.bytes + run.bytes, run.ending == Run::Ending::at_last_block};
    }
    return chain;
  }
};

}  // namespace grayhound::gpu::batch
