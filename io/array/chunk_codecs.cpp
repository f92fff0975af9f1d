#include "io/array/chunk_codecs.hpp"

#include <blosc.h>
#include <bzlib.h>
#include <isa-l/crc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <zstd.h>

#include <array>
#include <climits>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "core/buffer.hpp"
#include "core/handle.hpp"
#include "core/ordered_key.hpp"
#include "io/packed_streams.hpp"

namespace grayhound::io {
namespace {

/// The memory that a step may write to. Each step returns the number of bytes that it wrote.
using Room = std::span<std::uint8_t>;

void require_intact(bool condition) {
  if (!condition) throw FileError("a chunk of its data is damaged");
}

Bytes take_bytes(Bytes& rest, std::uint64_t size) {
  require_intact(size <= rest.size());
  return std::exchange(rest, rest.subspan(size)).first(size);
}

std::uint64_t take_number(Bytes& rest, std::size_t size, Endian endian) {
  return number_at<std::uint64_t>(take_bytes(rest, size), 0, size, endian);
}

/// For the libraries that count in 32 bits. They take a larger chunk for a damaged one.
int as_int(std::size_t size) { return static_cast<int>(std::min<std::size_t>(size, INT_MAX)); }

/// With a constant size, compilers turn this loop into vector instructions.
template <std::size_t Size>
void interleave_planes(const std::uint8_t* __restrict from, std::size_t count,
                       std::uint8_t* __restrict to) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < Size; ++byte) to[i * Size + byte] = from[byte * count + i];
  }
}

/// A shuffle stores the first byte of every element, then the second, and so on. Bytes after the
/// last whole element stay where they are.
std::size_t unshuffle(Bytes from, std::size_t element, Room to) {
  require_intact(element > 0 && from.size() <= to.size());
  const std::size_t count = from.size() / element;
  if (element == 2) {
    interleave_planes<2>(from.data(), count, to.data());
  } else if (element == 4) {
    interleave_planes<4>(from.data(), count, to.data());
  } else if (element == 8) {
    interleave_planes<8>(from.data(), count, to.data());
  } else {
    for (std::size_t byte = 0; byte < element && count > 0; ++byte) {
      for (std::size_t i = 0; i < count; ++i) to[i * element + byte] = from[byte * count + i];
    }
  }
  std::ranges::copy(from.subspan(count * element), to.data() + count * element);
  return from.size();
}

/// Takes each 8 bytes as a square of bits, and exchanges its rows and columns.
void transpose_bits(std::uint8_t* bytes, std::size_t squares) {
  for (std::size_t i = 0; i < squares; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes + 8 * i, 8);
    const auto exchange = [&](unsigned distance, std::uint64_t mask) {
      const std::uint64_t differing = (bits ^ bits >> distance) & mask;
      bits ^= differing | differing << distance;
    };
    exchange(7, 0x00aa00aa00aa00aa);
    exchange(14, 0x0000cccc0000cccc);
    exchange(28, 0x00000000f0f0f0f0);
    std::memcpy(bytes + 8 * i, &bits, 8);
  }
}

std::size_t undo_delta(const ChunkCodec& codec, Bytes from, Room to) {
  const std::size_t size = size_of(codec.type), count = from.size() / size;
  require_intact(from.size() <= to.size() && from.size() % size == 0);
  std::ranges::copy(from, to.data());
  if (codec.endian == Endian::big) swap_bytes(to.data(), size, count);
  visit_dtype(codec.type, [&]<class T>(T) {
    // Integers wrap around, which only the unsigned ones may do in C++.
    using Sum = std::conditional_t<std::is_floating_point_v<T>, T, KeyOf<T>>;
    Sum sum{};
    for (std::size_t i = 0; i < count; ++i) {
      Sum step;
      std::memcpy(&step, &to[i * sizeof sum], sizeof sum);
      sum = i == 0 ? step : static_cast<Sum>(sum + step);
      std::memcpy(&to[i * sizeof sum], &sum, sizeof sum);
    }
  });
  if (codec.endian == Endian::big) swap_bytes(to.data(), size, count);
  return from.size();
}

/// HDF5's variant sums big-endian words, and gives 65535 for any other multiple of that but 0.
std::uint32_t fletcher32_of(Bytes data) {
  constexpr std::size_t kRunBytes = std::size_t{1} << 16U;
  const auto reduced = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  std::uint64_t low = 0, high = 0;
  while (!data.empty()) {
    const Bytes run = take_bytes(data, std::min(kRunBytes, data.size()));
    for (std::size_t i = 0; i + 1 < run.size(); i += 2) {
      low += static_cast<unsigned>(run[i]) << 8U | run[i + 1];
      high += low;
    }
    if (run.size() % 2 != 0) {
      low += static_cast<unsigned>(run.back()) << 8U;
      high += low;
    }
    low = reduced(low);
    high = reduced(high);
  }
  return high << 16U | low;
}

std::uint32_t crc32c_of(Bytes data) {
  std::uint32_t crc = ~0U;
  while (!data.empty()) {
    const Bytes run = take_bytes(data, as_int(data.size()));
    crc = crc32_iscsi(const_cast<std::uint8_t*>(run.data()), as_int(run.size()), crc);
  }
  return ~crc;
}

bool is_checksum(const ChunkCodec& codec) {
  return codec.kind == ChunkCodec::Kind::crc32c || codec.kind == ChunkCodec::Kind::fletcher32;
}

/// Returns the data without the checksum at its end.
Bytes verified(ChunkCodec::Kind kind, Bytes stored) {
  require_intact(stored.size() >= 4);
  const Bytes data = take_bytes(stored, stored.size() - 4);
  const std::uint32_t found = number_at(stored, 0, 4, Endian::little);
  const bool is_crc = kind == ChunkCodec::Kind::crc32c;
  const std::uint32_t sum = is_crc ? crc32c_of(data) : fletcher32_of(data);
  // Before version 1.6.3, HDF5 summed the words in the host's byte order.
  if (found != sum && (is_crc || found != std::rotl(__builtin_bswap32(sum), 16)))
    throw FileError("a chunk of its data is damaged: the checksum is wrong");
  return data;
}

/// The block must fill its room exactly.
void decode_lz4_block(Bytes from, Room to) {
  const int size = LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()),
                                       reinterpret_cast<char*>(to.data()), as_int(from.size()),
                                       as_int(to.size()));
  require_intact(std::cmp_equal(size, to.size()));
}

std::size_t decode_numcodecs_lz4(Bytes from, Room to) {
  const std::uint64_t size = take_number(from, 4, Endian::little);
  require_intact(size <= to.size());
  decode_lz4_block(from, to.first(size));
  return size;
}

std::size_t decode_hdf5_lz4(Bytes from, Room to) {
  const std::uint64_t size = take_number(from, 8, Endian::big);
  const std::uint64_t block_bytes = take_number(from, 4, Endian::big);
  require_intact(size <= to.size() && block_bytes > 0);
  for (std::uint64_t done = 0; done < size; done += block_bytes) {
    const Room block = to.subspan(done, std::min(block_bytes, size - done));
    const Bytes stored = take_bytes(from, take_number(from, 4, Endian::big));
    // A block that would not shrink is stored as it is.
    if (stored.size() == block.size()) {
      std::ranges::copy(stored, block.data());
    } else {
      decode_lz4_block(stored, block);
    }
  }
  return size;
}

/// Debian has liblzf only as a shared library, and each of those slows every start of the program.
std::size_t decode_lzf(Bytes from, Room to) {
  const auto take_byte = [&]() -> std::size_t { return take_bytes(from, 1)[0]; };
  std::size_t done = 0;
  while (!from.empty()) {
    // Three bits of 0 announce literal bytes. Any others give the length of a match.
    const std::size_t token = take_byte(), high = token >> 5U, low = token & 31U;
    if (high == 0) {
      require_intact(low < to.size() - done);
      std::ranges::copy(take_bytes(from, low + 1), &to[done]);
      done += low + 1;
      continue;
    }
    const std::size_t length = 2 + high + (high == 7 ? take_byte() : 0);
    const std::size_t distance = 1 + (low << 8U) + take_byte();
    require_intact(distance <= done && length <= to.size() - done);
    for (const std::size_t end = done + length; done < end; ++done) to[done] = to[done - distance];
  }
  return done;
}

std::size_t decode_blosc(Bytes from, Room to) {
  std::size_t size = 0;
  require_intact(from.size() >= BLOSC_MIN_HEADER_LENGTH);
  // HDF5 may store spare bytes after the length that the header gives.
  from = take_bytes(from, number_at(from, 12, 4, Endian::little));
  require_intact(blosc_cbuffer_validate(from.data(), from.size(), &size) == 0 && size <= to.size());
  require_intact(std::cmp_equal(blosc_decompress_ctx(from.data(), to.data(), size, 1), size));
  return size;
}

std::size_t decode_bzip2(Bytes from, Room to) {
  unsigned size = as_int(to.size());
  const int status = BZ2_bzBuffToBuffDecompress(
      reinterpret_cast<char*>(to.data()), &size,
      const_cast<char*>(reinterpret_cast<const char*>(from.data())), as_int(from.size()), 0, 0);
  if (status == BZ_MEM_ERROR) throw std::bad_alloc();
  require_intact(status == BZ_OK);
  return size;
}

std::size_t decode_lzma(Bytes from, Room to) {
  lzma_stream stream{};
  const Handle<lzma_stream*, lzma_end> owner(&stream);
  // No encoder takes a dictionary of more than 1.5 GiB, but a damaged header may ask for 4.
  constexpr std::uint64_t kMostMemory = std::uint64_t{1600} << 20U;
  if (lzma_auto_decoder(&stream, kMostMemory, 0) != LZMA_OK) throw std::bad_alloc();
  stream.next_in = from.data();
  stream.avail_in = from.size();
  stream.next_out = to.data();
  stream.avail_out = to.size();
  lzma_ret status = LZMA_OK;
  while (status == LZMA_OK) status = lzma_code(&stream, LZMA_FINISH);
  if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
  require_intact(status == LZMA_STREAM_END);
  return stream.total_out;
}

}  // namespace

/// The steps that keep a library's state or memory of their own.
class ChunkDecoder::Steps {
 public:
  /// A chain of one or two steps then never touches the second buffer.
  void start() { turn_ = 1; }

  /// Two buffers take turns, so that a step never writes where it reads.
  Room next_room(std::size_t size) {
    turn_ = 1 - turn_;
    return {rooms_.at(turn_).reserve<std::uint8_t>(size), size};
  }

  std::size_t undo(const ChunkCodec& codec, Bytes from, Room to) {
    using Kind = ChunkCodec::Kind;
    switch (codec.kind) {
      case Kind::zlib: return inflate(libdeflate_zlib_decompress, from, to);
      case Kind::gzip: return inflate(libdeflate_gzip_decompress, from, to);
      case Kind::zstd: return decode_zstd(from, to);
      case Kind::blosc: return decode_blosc(from, to);
      case Kind::lzf: return decode_lzf(from, to);
      case Kind::bzip2: return decode_bzip2(from, to);
      case Kind::lzma: return decode_lzma(from, to);
      case Kind::numcodecs_lz4: return decode_numcodecs_lz4(from, to);
      case Kind::hdf5_lz4: return decode_hdf5_lz4(from, to);
      case Kind::shuffle: return unshuffle(from, codec.element_bytes, to);
      case Kind::bitshuffle:
      case Kind::bitshuffle_lz4:
      case Kind::bitshuffle_zstd: return undo_bitshuffle(codec, from, to);
      case Kind::delta: return undo_delta(codec, from, to);
      case Kind::crc32c:
      case Kind::fletcher32: break;
    }
    throw std::logic_error("a checksum is verified where it lies");
  }

 private:
  std::size_t inflate(decltype(libdeflate_zlib_decompress)* decompress, Bytes from, Room to) {
    if (!inflater_) inflater_.reset(libdeflate_alloc_decompressor());
    if (!inflater_) throw std::bad_alloc();
    std::size_t size = 0;
    require_intact(decompress(inflater_.get(), from.data(), from.size(), to.data(), to.size(),
                              &size) == LIBDEFLATE_SUCCESS);
    return size;
  }

  std::size_t decode_zstd(Bytes from, Room to) {
    if (!zstd_) zstd_.reset(ZSTD_createDCtx());
    if (!zstd_) throw std::bad_alloc();
    const std::size_t size =
        ZSTD_decompressDCtx(zstd_.get(), to.data(), to.size(), from.data(), from.size());
    require_intact(ZSTD_isError(size) == 0);
    return size;
  }

  /// Bitshuffle works on blocks of a multiple of 8 elements, and compresses each by itself. The
  /// last few elements are stored as they are.
  std::size_t undo_bitshuffle(const ChunkCodec& codec, Bytes from, Room to) {
    const std::size_t element = codec.element_bytes;
    require_intact(element > 0);
    std::uint64_t size = from.size(), block_elements = codec.block_elements;
    if (codec.kind != ChunkCodec::Kind::bitshuffle) {
      size = take_number(from, 8, Endian::big);
      block_elements = take_number(from, 4, Endian::big) / element;
    }
    if (block_elements == 0) block_elements = std::max<std::size_t>(8192 / element / 8 * 8, 128);
    require_intact(size <= to.size() && block_elements % 8 == 0);
    const std::size_t shuffled = size / element / 8 * 8 * element;
    for (std::size_t done = 0; done < shuffled; done += block_elements * element) {
      const Room block = to.subspan(done, std::min(block_elements * element, shuffled - done));
      Bytes bits = block;
      if (codec.kind == ChunkCodec::Kind::bitshuffle) {
        bits = take_bytes(from, block.size());
      } else if (const Bytes stored = take_bytes(from, take_number(from, 4, Endian::big));
                 codec.kind == ChunkCodec::Kind::bitshuffle_lz4) {
        decode_lz4_block(stored, block);
      } else {
        require_intact(decode_zstd(stored, block) == block.size());
      }
      // Each plane of bytes, as the plain shuffle has them, is stored as 8 planes of bits.
      auto* const planes = planes_.reserve<std::uint8_t>(block.size());
      const std::size_t plane = block.size() / element;
      for (std::size_t at = 0; at < block.size(); at += plane)
        interleave_planes<8>(&bits[at], plane / 8, planes + at);
      transpose_bits(planes, block.size() / 8);
      unshuffle({planes, block.size()}, element, block);
    }
    std::ranges::copy(take_bytes(from, size - shuffled), to.data() + shuffled);
    return size;
  }

  std::array<Buffer, 2> rooms_;
  std::size_t turn_ = 0;
  Buffer planes_;
  Handle<libdeflate_decompressor*, libdeflate_free_decompressor> inflater_;
  Handle<ZSTD_DCtx*, ZSTD_freeDCtx> zstd_;
};

std::optional<std::uint32_t> shuffle_before_deflate(std::span<const ChunkCodec> codecs,
                                                    std::size_t element_bytes) {
  using Kind = ChunkCodec::Kind;
  const bool shuffles = !codecs.empty() && codecs[0].kind == Kind::shuffle &&
                        codecs[0].element_bytes == element_bytes;
  codecs = codecs.subspan(shuffles ? 1 : 0);
  if (codecs.empty() || (codecs[0].kind != Kind::zlib && codecs[0].kind != Kind::gzip) ||
      !std::ranges::all_of(codecs.subspan(1), is_checksum))
    return std::nullopt;
  return shuffles ? element_bytes : 1;
}

std::optional<PackedStream> deflated_stream(std::span<const ChunkCodec> codecs, Bytes stored,
                                            std::uint64_t bytes) {
  for (; is_checksum(codecs.back()); codecs = codecs.first(codecs.size() - 1))
    stored = verified(codecs.back().kind, stored);
  return (codecs.back().kind == ChunkCodec::Kind::zlib ? zlib_stream : gzip_stream)(stored, 0,
                                                                                    bytes);
}

ChunkDecoder::ChunkDecoder() : steps_(std::make_unique<Steps>()) {}
ChunkDecoder::~ChunkDecoder() = default;

Bytes ChunkDecoder::decode(std::span<const ChunkCodec> codecs, std::uint32_t skipped, Bytes stored,
                           std::size_t size, std::uint8_t* to) {
  const auto was_applied = [&](std::size_t i) { return i >= 32 || (skipped >> i & 1U) == 0; };
  std::size_t first = 0;
  while (first < codecs.size() && !was_applied(first)) ++first;
  steps_->start();
  for (std::size_t i = codecs.size(); i-- > first;) {
    if (!was_applied(i)) continue;
    if (is_checksum(codecs[i])) {
      stored = verified(codecs[i].kind, stored);
      continue;
    }
    const Room room =
        i == first && to != nullptr ? Room(to, size) : steps_->next_room(most_stored_bytes(size));
    stored = room.first(steps_->undo(codecs[i], stored, room));
  }
  require_intact(stored.size() == size);
  if (to == nullptr || to == stored.data()) return stored;
  std::ranges::copy(stored, to);
  return {to, size};
}

}  // namespace grayhound::io
