#pragma once

#include "gpu/batch/work.hpp"

namespace grayhound::gpu::batch {

/// Decodes TIFF's LZW, from one clear code to the next at a time. A code's width depends only on
/// its number since the clear code, so all of them can be read at once. The table needs no making:
/// its entry n is the string of code number n, and then the first byte of code number n + 1.
struct DecodeLzw : ThreadBlock<256> {
  using Item = Stream;

  static constexpr std::uint32_t kClear = 256, kFirstEntry = 258;
  /// After so many codes, the table is full.
  static constexpr std::uint32_t kMostCodes = 4096 - kFirstEntry + 1;

  struct Shared {
    std::uint16_t codes[kMostCodes + 1];
    std::uint8_t first_bytes[kMostCodes];
    /// These are the lengths of the strings at first, and then their ends in the output.
    std::uint32_t ends[kMostCodes];
    PrefixSum sums;
    std::uint32_t cell;
  };

  static std::uint32_t parts(const Stream& stream) {
    return stream.packed.coding == PackedStream::Coding::lzw ? 1 : 0;
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t, const Settings&,
                                   Shared& shared) {
    const PackedStream packed = stream.packed;
    if (code_at(stream, packed.begin, 0) != kClear) return;
    std::uint32_t place = packed.begin + bits_before(1), done = 0;
    // Clear codes that follow each other closely would take far longer than on the CPU.
    for (std::uint32_t rounds = 4 + (packed.end - packed.begin) / 2048; rounds > 0; --rounds) {
      const std::uint32_t count = least_of(shared.cell, kMostCodes + 1, [&](std::uint32_t i) {
        const std::uint32_t code = shared.codes[i] = code_at(stream, place, i);
        const bool has_string = code < kClear || code - kFirstEntry < i;
        return has_string && i < kMostCodes ? kNowhere : i;
      });
      const bool is_cleared = shared.codes[count] == kClear;
      const std::uint32_t bytes = measure_strings(count, shared);
      if (bytes > packed.bytes - done) break;
      write_strings(stream.bytes.part(done, bytes), count, shared);
      done += bytes;
      place += bits_before(count + 1);
      if (!is_cleared || done == packed.bytes) break;
    }
    for_each(1, [&](std::uint32_t) { stream.report->bytes = done; });
  }

  /// The codes grow from 9 bits to 12, each time one entry before the table needs it.
  GRAYHOUND_SHARED static std::uint32_t bits_before(std::uint32_t number) {
    const auto past = [&](std::uint32_t entries) {
      return greatest(number + kFirstEntry, entries) - entries;
    };
    return 9 * number + past(512) + past(1024) + past(2048);
  }

  /// Gives a code that no table has if the data ends first.
  GRAYHOUND_SHARED static std::uint32_t code_at(const Stream& stream, std::uint32_t place,
                                                std::uint32_t number) {
    const std::uint32_t begin = place + bits_before(number), end = place + bits_before(number + 1);
    if (end > stream.packed.end) return 0xffff;
    const Slice<const std::uint8_t> data = stream.data.as<const std::uint8_t>();
    const std::uint32_t last = (end - 1) / 8;
    const std::uint32_t high = last - begin / 8 == 2 ? data[last - 2] : 0;
    return low_bits((high << 16U | data[last - 1] << 8U | data[last]) >> (0 - end) % 8,
                    end - begin);
  }

  /// Returns the total of their lengths.
  GRAYHOUND_SHARED static std::uint32_t measure_strings(std::uint32_t count, Shared& shared) {
    for_each(count, [&](std::uint32_t i) {
      std::uint32_t code = shared.codes[i], length = 1;
      for (; code >= kFirstEntry; ++length) code = shared.codes[code - kFirstEntry];
      shared.first_bytes[i] = code;
      shared.ends[i] = length;
    });
    return shared.sums.add_up(count, [&](std::uint32_t i) { return shared.ends[i]; });
  }

  GRAYHOUND_SHARED static void write_strings(Slice<std::uint8_t> to, std::uint32_t count,
                                             Shared& shared) {
    shared.sums.visit(count, [&](std::uint32_t i, std::uint32_t before) {
      const std::uint32_t length = shared.ends[i];
      shared.ends[i] = before + length;
      return length;
    });
    for_each(count, [&](std::uint32_t i) {
      std::uint32_t code = shared.codes[i], place = shared.ends[i];
      for (; code >= kFirstEntry; code = shared.codes[code - kFirstEntry])
        to[--place] = shared.first_bytes[code - kFirstEntry + 1];
      to[--place] = code;
    });
  }
};

}  // namespace grayhound::gpu::batch
