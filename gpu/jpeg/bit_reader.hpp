#pragma once

#include <cstdint>

#include "gpu/batch/thread_block.hpp"

namespace grayhound::gpu::batch {

/// Reads entropy-coded data in aligned words. Past the end it repeats the last word, so damaged
/// data cannot lead it astray; callers compare position() with the end of their segment.
class BitReader {
 public:
  GRAYHOUND_SHARED BitReader(Slice<const std::uint32_t> data, std::uint32_t position)
      : data_(data),
        position_(position),
        high_(big_endian(load(position / 32))),
        low_(big_endian(load(position / 32 + 1))),
        ahead_(load(position / 32 + 2)) {}

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t position() const { return position_; }
  /// The next 32 bits, from the top down.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t window() const {
    return funnel(high_, low_, position_);
  }

  /// At most 32 bits.
  GRAYHOUND_SHARED void skip(std::uint32_t bits) {
    const std::uint32_t before = position_;
    position_ += bits;
    if (((position_ ^ before) & 32U) == 0) return;
    high_ = low_;
    low_ = big_endian(ahead_);
    ahead_ = load(position_ / 32 + 2);
  }

  GRAYHOUND_SHARED bool take_bit() {
    const bool bit = window() >> 31U != 0;
    skip(1);
    return bit;
  }

  /// Whether only the padding of a last byte lies before `end`.
  [[nodiscard]] GRAYHOUND_SHARED bool is_at_padding(std::uint32_t end) const {
    return position_ <= end && end - position_ < 8;
  }

 private:
  GRAYHOUND_SHARED static std::uint32_t big_endian(std::uint32_t word) {
#ifdef __CUDA_ARCH__
    return __byte_perm(word, 0, 0x0123);
#else
    return __builtin_bswap32(word);
#endif
  }

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t load(std::uint32_t index) const {
    return data_[least(index, data_.size - 1)];
  }

  Slice<const std::uint32_t> data_;
  std::uint32_t position_, high_, low_;
  std::uint32_t ahead_;  ///< Loaded a word early, to hide the latency.
};

}  // namespace grayhound::gpu::batch
