#pragma once

#include "gpu/batch/work.hpp"

namespace grayhound::gpu::batch {

inline constexpr std::uint32_t kAdlerModulus = 65521;

/// Multiplies two polynomials modulo that of CRC-32. The highest bit is the constant term.
GRAYHOUND_SHARED constexpr std::uint32_t crc_product(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1U) {
    if (a >> 31U != 0) product ^= b;
    b = b >> 1U ^ ((b & 1U) != 0 ? 0xedb88320U : 0);
  }
  return product;
}

/// Adds up a stream's Adler-32 or CRC-32. Each thread takes a span of the bytes, and weighs its
/// result by the number of bytes that follow.
struct AddChecksums : ThreadBlock<256> {
  using Item = Stream;

  static constexpr std::uint32_t kSpanBytes = 256, kPartBytes = kThreads * kSpanBytes;
  /// This polynomial moves the register of a CRC on by one byte.
  static constexpr std::uint32_t kOneByte = 1U << 23U;

  struct Shared {
    std::uint32_t crc_steps[256];
    std::uint32_t sums[2];
  };

  static std::uint32_t parts(const Stream& stream) {
    return stream.runs.size > 0 ? divide_up(stream.packed.bytes, kPartBytes) : 0;
  }

  GRAYHOUND_SHARED static void run(const Stream& stream, std::uint32_t part, const Settings&,
                                   Shared& shared) {
    const std::uint32_t total = stream.report->bytes;
    const std::uint32_t first = stream.window.size + part * kPartBytes;
    if (first >= total) return;
    const bool is_adler = stream.packed.coding == PackedStream::Coding::zlib;
    for_each(256, [&](std::uint32_t i) {
      if (!is_adler) shared.crc_steps[i] = crc_product(kOneByte, i);
      if (i < 2) shared.sums[i] = 0;
    });
    for_each(least(kThreads, divide_up(total - first, kSpanBytes)), [&](std::uint32_t i) {
      const std::uint32_t begin = first + i * kSpanBytes, end = least(begin + kSpanBytes, total);
      if (is_adler) {
        add_adler(stream, begin, end, total - end, shared);
      } else {
        add_crc(stream, begin, end, total - end, shared);
      }
    });
    for_each(2, [&](std::uint32_t i) {
      if (is_adler) {
        atomic_add(stream.report->sums[i], shared.sums[i] % kAdlerModulus);
      } else {
        atomic_xor(stream.report->sums[i], shared.sums[i]);
      }
    });
  }

  /// `begin` is a multiple of 16.
  template <class Take>
  GRAYHOUND_SHARED static void for_each_byte(Slice<std::uint8_t> bytes, std::uint32_t begin,
                                             std::uint32_t end, const Take& take) {
    for (; begin + sizeof(Quad) <= end; begin += sizeof(Quad)) {
      const Quad quad = bytes.as<const Quad>()[begin / sizeof(Quad)];
      GRAYHOUND_UNROLL
      for (std::uint32_t i = 0; i < sizeof(Quad); ++i) take(byte_of(quad.words, i));
    }
    for (; begin < end; ++begin) take(bytes[begin]);
  }

  GRAYHOUND_SHARED static void add_adler(const Stream& stream, std::uint32_t begin,
                                         std::uint32_t end, std::uint32_t following,
                                         Shared& shared) {
    std::uint32_t sum = 0, weighted = 0;
    for_each_byte(stream.bytes, begin, end, [&](std::uint32_t byte) { weighted += sum += byte; });
    // A span's sum is less than the modulus, so the product fits.
    const std::uint32_t moved = following % kAdlerModulus * sum % kAdlerModulus;
    atomic_add(shared.sums[0], sum);
    atomic_add(shared.sums[1], (weighted + moved) % kAdlerModulus);
  }

  GRAYHOUND_SHARED static void add_crc(const Stream& stream, std::uint32_t begin, std::uint32_t end,
                                       std::uint32_t following, Shared& shared) {
    const bool is_piece = stream.packed.coding == PackedStream::Coding::deflate_piece;
    std::uint32_t crc = begin > stream.window.size ? 0 : is_piece ? ~stream.packed.checksum : ~0U;
    for_each_byte(stream.bytes, begin, end, [&](std::uint32_t byte) {
      crc = crc >> 8U ^ shared.crc_steps[(crc ^ byte) & 255U];
    });
    for (std::uint32_t power = kOneByte; following != 0; following /= 2) {
      if (following % 2 != 0) crc = crc_product(power, crc);
      power = crc_product(power, power);
    }
    atomic_xor(shared.sums[0], crc);
  }
};

}  // namespace grayhound::gpu::batch
