#pragma once

#include "core/buffer.hpp"
#include "io/bytes.hpp"
#include "io/formats/jpeg/own/bits.hpp"

namespace grayhound::io::jpeg {

/// Collects entropy-coded data.
class BitBuffer {
 public:
  /// Gives the writer, with room for at least `bytes` more.
  BitWriter& reserve(std::size_t bytes) {
    if (size() + bytes + sizeof(std::uint64_t) > capacity_) grow(bytes);
    return writer_;
  }

  /// The number of complete bytes.
  [[nodiscard]] std::size_t size() const { return writer_.next - memory_.data<std::uint8_t>(); }

  /// Moves all the bits to the end of another buffer.
  void move_to(BitBuffer& other);
  /// Completes the last byte with ones, as the end of a scan needs.
  void pad() { reserve(1).put(0x7f, 7); }
  /// Moves the complete bytes out, in place of those of `to`, with a zero after each 0xff.
  void move_stuffed(ByteVector& to);

 private:
  void grow(std::size_t bytes);

  Buffer memory_;
  std::size_t capacity_ = 0;
  BitWriter writer_;
};

}  // namespace grayhound::io::jpeg
