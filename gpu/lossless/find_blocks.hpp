#pragma once

#include "gpu/batch/work.hpp"
#include "gpu/lossless/deflate_header.hpp"

namespace grayhound::gpu::batch {

/// Tries every bit of a segment as the beginning of a dynamic block that is not the last, and
/// begins the segment's run at the first that passes. A header that is missed costs only time.
///
/// The method is that of rapidgzip (Knespel and Brunst, arXiv 2308.08955).
struct FindBlocks : ThreadBlock<256> {
  using Item = Stream;

  /// Random data has about 70 places in a segment that pass the cheap tests.
  static constexpr std::uint32_t kMostCandidates = 256;

  struct Shared {
    /// For three lengths of a LengthCode, this is the share of all patterns that they take.
    std::uint8_t shares[512];
    std::uint32_t candidates[kMostCandidates];
    std::uint32_t count;
    std::uint32_t first;
  };

  static std::uint32_t parts(const Stream& stream) { return stream.runs.size; }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t segment, const Settings&,
                                   Shared& shared) {
    const std::uint32_t begin =
        segment == 0 ? stream.packed.begin : search(stream, segment, shared);
    for_each(1, [&](std::uint32_t) {
      stream.runs[segment] = {begin, begin, 0, kNowhere, Run::Ending::stopped};
    });
  }

  GRAYHOUND_SHARED static std::uint32_t search(const Stream& stream, std::uint32_t segment,
                                               Shared& shared) {
    const Slice<const std::uint32_t> data = stream.data;
    const std::uint32_t begin = stream.first_segment_bit() + segment * Run::kSegmentBits;
    const std::uint32_t end = least(begin + Run::kSegmentBits, stream.packed.end);
    for_each(512, [&](std::uint32_t i) {
      const auto share = [](std::uint32_t length) { return 128U >> length & 127U; };
      shared.shares[i] = share(i & 7U) + share(i >> 3U & 7U) + share(i >> 6U);
      if (i == 0) shared.count = 0;
    });
    for_each(divide_up(end - begin, 32U), [&](std::uint32_t i) {
      std::uint32_t words[4];
      GRAYHOUND_UNROLL
      for (std::uint32_t k = 0; k < 4; ++k)
        words[k] = data[least(begin / 32 + i + k, data.size - 1)];
      for (std::uint32_t left = plausible_places(words); left != 0; left &= left - 1) {
        const std::uint32_t shift = bit_width(left & (0 - left)) - 1;
        const std::uint32_t place = begin + 32 * i + shift;
        if (!has_complete_length_code(words, shift, shared) || place >= end) continue;
        const std::uint32_t slot = atomic_add(shared.count, 1);
        if (slot < kMostCandidates) shared.candidates[slot] = place;
      }
    });
    return least_of(shared.first, least(shared.count, kMostCandidates), [&](std::uint32_t i) {
      DeflateBits bits(data, shared.candidates[i] + 3);
      const bool is_header = read_code_lengths(bits, [](std::uint32_t, std::uint32_t) {});
      return is_header ? shared.candidates[i] : kNowhere;
    });
  }

  /// Has a bit for each place in the first word at which the block's type and the numbers of its
  /// symbols could be right.
  GRAYHOUND_SHARED static std::uint32_t plausible_places(const std::uint32_t (&words)[4]) {
    const auto bit = [&](std::uint32_t k) { return funnel_down(words[0], words[1], k); };
    const auto is_past_29 = [&](std::uint32_t k) {
      return bit(k + 1) & bit(k + 2) & bit(k + 3) & bit(k + 4);
    };
    return ~bit(0) & ~bit(1) & bit(2) & ~is_past_29(3) & ~is_past_29(8);
  }

  GRAYHOUND_SHARED static bool has_complete_length_code(const std::uint32_t (&words)[4],
                                                        std::uint32_t shift, const Shared& shared) {
    const std::uint32_t first = funnel_down(words[0], words[1], shift);
    const std::uint32_t second = funnel_down(words[1], words[2], shift);
    const std::uint32_t third = funnel_down(words[2], words[3], shift);
    const std::uint32_t given = 4 + (first >> 13U & 15U);
    const std::uint64_t all =
        std::uint64_t{funnel_down(second, third, 17)} << 32U | funnel_down(first, second, 17);
    const std::uint64_t lengths = all & ((std::uint64_t{1} << 3 * given) - 1);
    std::uint32_t filled = 0;
    GRAYHOUND_UNROLL
    for (std::uint32_t k = 0; k < 7; ++k) filled += shared.shares[lengths >> 9 * k & 511U];
    return filled == 128;
  }
};

}  // namespace grayhound::gpu::batch
