#pragma once

#include "gpu/batch/work.hpp"

// From tokens to bytes. The chunks of a stream are worked on side by side, so a byte that comes
// from an earlier chunk is at first known only by its place there.
namespace grayhound::gpu::batch {

/// Copies the matches within a chunk. A thread takes eight bytes of each tile.
struct CopyMatches : ThreadBlock<Symbols::kTileBytes / Symbols::kCount> {
  using Item = Stream;

  /// A round follows each link this far, so that long chains need only a few rounds.
  static constexpr int kHops = 3;

  struct Shared {
    /// Each round reads one of these, and writes the other.
    Symbols tiles[2][kThreads];
    /// This is the place of each thread's last token, above its symbol.
    std::uint32_t last_tokens[kThreads];
    Votes has_token;
  };

  static std::uint32_t parts(const Stream& stream) {
    return divide_up(stream.symbols.size, Symbols::kChunkBytes / Symbols::kCount);
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t chunk, const Settings&,
                                   Shared& shared) {
    const Slice<Symbols> symbols = stream.symbols;
    const std::uint32_t first = chunk * Symbols::kChunkBytes;
    const std::uint32_t end = least(first + Symbols::kChunkBytes, stream.report->bytes);
    for (std::uint32_t start = first; start < end; start += Symbols::kTileBytes) {
      const Slice<Symbols> tile = symbols.part(
          start / Symbols::kCount, least(kThreads, divide_up(end - start, Symbols::kCount)));
      shared.has_token.take([&](std::uint32_t thread) {
        return thread < tile.size && load_tokens(tile[thread], thread, shared);
      });
      bool has_links = any_thread([&](std::uint32_t thread) {
        return thread < tile.size && keep(sources_of(symbols, first, start, thread, shared),
                                          shared.tiles[0][thread], tile[thread]);
      });
      for (int from = 0; has_links; from = 1 - from) {
        has_links = any_thread([&](std::uint32_t thread) {
          return thread < tile.size && follow_links(shared.tiles[from], thread,
                                                    shared.tiles[1 - from][thread], tile[thread]);
        });
      }
    }
  }

  /// Returns whether any token begins among the symbols.
  GRAYHOUND_SHARED static bool load_tokens(Symbols own, std::uint32_t thread, Shared& shared) {
    shared.tiles[0][thread] = own;
    std::uint32_t last = 0;
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < Symbols::kCount; ++i) {
      if (own.get(i) != Symbols::kSame) last = (thread * Symbols::kCount + i) << 16U | own.get(i);
    }
    shared.last_tokens[thread] = last;
    return last != 0;
  }

  /// Gives each of a thread's bytes as a literal, as a place before the chunk, or as a link.
  GRAYHOUND_SHARED static Symbols sources_of(Slice<Symbols> symbols, std::uint32_t chunk_start,
                                             std::uint32_t tile_start, std::uint32_t thread,
                                             const Shared& shared) {
    const Slice<const std::uint16_t> earlier = symbols.as<const std::uint16_t>();
    const Symbols own = shared.tiles[0][thread];
    const auto first = static_cast<int>(thread * Symbols::kCount);
    const auto distance_of = [](std::uint32_t symbol) {
      return static_cast<int>(symbol - Symbols::kCopy + 1);
    };
    // A match that overlaps itself repeats the bytes before its start, so its source goes round.
    std::uint32_t token = Symbols::kLiteral;
    int start = 0, source = 0;
    if (own.get(0) == Symbols::kSame) {
      const std::uint32_t last = shared.last_tokens[shared.has_token.last_before(thread)];
      token = last & 0xffffU;
      start = static_cast<int>(last >> 16U);
      source = first - distance_of(token);
      if (token >= Symbols::kCopy && source >= start)
        source = start - distance_of(token) + (first - start) % distance_of(token);
    }
    const auto in_chunk = static_cast<int>(tile_start - chunk_start);
    std::uint32_t found[Symbols::kCount];
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < Symbols::kCount; ++i, ++source) {
      if (own.get(i) != Symbols::kSame) {
        token = own.get(i);
        source = start = first + static_cast<int>(i);
      }
      if (source == start) source -= distance_of(token);
      const int base =
          source >= 0 ? Symbols::kLink : Symbols::kCopy + PackedStream::kWindowBytes + in_chunk;
      found[i] = token < Symbols::kCopy ? token : base + source;
      if (token >= Symbols::kCopy && source < 0 && source >= -in_chunk)
        found[i] = earlier[tile_start + source];
    }
    Symbols sources{};
    GRAYHOUND_UNROLL
    for (std::uint32_t i = 0; i < Symbols::kCount; ++i) sources.set(i, found[i]);
    return sources;
  }

  GRAYHOUND_SHARED static bool has_link(const Symbols& symbols) {
    // Only a link has both of its highest bits set.
    std::uint32_t both = 0;
    GRAYHOUND_UNROLL
    for (const std::uint32_t word : symbols.words) both |= word & word << 1U;
    return (both & 0x80008000U) != 0;
  }

  /// Symbols without links are finished. Returns whether they have any.
  GRAYHOUND_SHARED static bool keep(const Symbols& symbols, Symbols& for_round, Symbols& finished) {
    for_round = symbols;
    if (has_link(symbols)) return true;
    finished = symbols;
    return false;
  }

  GRAYHOUND_SHARED static bool follow_links(const Symbols* tile, std::uint32_t thread,
                                            Symbols& for_round, Symbols& finished) {
    Symbols own = tile[thread];
    if (!has_link(own)) {
      for_round = own;
      return false;
    }
    const auto* const flat = reinterpret_cast<const std::uint16_t*>(tile);
    for (int hop = 0; hop < kHops && has_link(own); ++hop) {
      Symbols next{};
      GRAYHOUND_UNROLL
      for (std::uint32_t i = 0; i < Symbols::kCount; ++i) {
        const std::uint32_t symbol = own.get(i);
        next.set(i, symbol >= Symbols::kLink ? flat[symbol - Symbols::kLink] : symbol);
      }
      own = next;
    }
    return keep(own, for_round, finished);
  }
};

/// Gives the eight symbols at an index as literals. The window before their chunk must have only
/// literals by now.
GRAYHOUND_SHARED Symbols as_literals(Slice<Symbols> symbols, std::uint32_t index) {
  const Symbols own = symbols[index];
  const std::uint32_t all = own.words[0] | own.words[1] | own.words[2] | own.words[3];
  if ((all & 0xfe00fe00U) == 0) return own;
  const std::uint32_t chunk_start =
      index * Symbols::kCount / Symbols::kChunkBytes * Symbols::kChunkBytes;
  const std::uint32_t base = chunk_start - PackedStream::kWindowBytes - Symbols::kCopy;
  Symbols literals{};
  GRAYHOUND_UNROLL
  for (std::uint32_t i = 0; i < Symbols::kCount; ++i) {
    const std::uint32_t symbol = own.get(i);
    literals.set(
        i, symbol < Symbols::kCopy ? symbol : symbols.as<const std::uint16_t>()[base + symbol]);
  }
  return literals;
}

/// Makes the last window of each chunk known, one after another.
struct PassWindows : ThreadBlock<1024> {
  using Item = Stream;
  struct Shared {};

  static std::uint32_t parts(const Stream& stream) {
    return CopyMatches::parts(stream) > 2 ? 1 : 0;
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t, const Settings&, Shared&) {
    constexpr std::uint32_t kWindow = PackedStream::kWindowBytes / Symbols::kCount;
    const Slice<Symbols> symbols = stream.symbols;
    const std::uint32_t bytes = stream.report->bytes;
    for (std::uint32_t end = 2 * Symbols::kChunkBytes; end < bytes; end += Symbols::kChunkBytes) {
      each_thread([&](std::uint32_t thread) {
        // All loads come before the stores, so that the thread waits for them together.
        const std::uint32_t first = end / Symbols::kCount - kWindow + thread;
        Symbols known[kWindow / kThreads];
        GRAYHOUND_UNROLL
        for (std::uint32_t i = 0; i < kWindow / kThreads; ++i)
          known[i] = as_literals(symbols, first + i * kThreads);
        GRAYHOUND_UNROLL
        for (std::uint32_t i = 0; i < kWindow / kThreads; ++i)
          symbols[first + i * kThreads] = known[i];
      });
    }
  }
};

/// Writes the bytes that the symbols stand for.
struct WriteBytes : ThreadBlock<256> {
  using Item = Stream;
  struct Shared {};

  static constexpr std::uint32_t kGroups = 16 * kThreads;

  static std::uint32_t parts(const Stream& stream) {
    return divide_up(stream.symbols.size, kGroups);
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t part, const Settings&,
                                   Shared&) {
    const Slice<Symbols> symbols = stream.symbols;
    const Slice<Samples> bytes = stream.bytes.as<Samples>();
    const std::uint32_t first = part * kGroups;
    const std::uint32_t end = divide_up(stream.report->bytes, Symbols::kCount);
    for_each(least(kGroups, greatest(end, first) - first), [&](std::uint32_t i) {
      const Symbols literals = as_literals(symbols, first + i);
      Samples eight{};
      GRAYHOUND_UNROLL
      for (int k = 0; k < 8; ++k) eight.set(k, static_cast<int>(literals.get(k) & 255U));
      bytes[first + i] = eight;
    });
  }
};

}  // namespace grayhound::gpu::batch
