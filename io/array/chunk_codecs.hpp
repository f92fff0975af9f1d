#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/dtype.hpp"
#include "core/packed_stream.hpp"
#include "io/bytes.hpp"

namespace grayhound::io {

/// One step that a writer took to store a chunk. HDF5 calls it a filter.
struct ChunkCodec {
  enum class Kind : std::uint8_t {
    zlib,
    gzip,
    zstd,
    blosc,
    lzf,
    bzip2,
    lzma,           ///< An .xz or .lzma stream.
    numcodecs_lz4,  ///< One LZ4 block after its decoded size.
    hdf5_lz4,       ///< Several LZ4 blocks, each after its stored size.
    shuffle,
    bitshuffle,
    bitshuffle_lz4,
    bitshuffle_zstd,
    delta,
    crc32c,
    fletcher32,
  };

  Kind kind = Kind::zlib;
  /// The size of an element, for the shuffles.
  std::uint32_t element_bytes = 1;
  /// For `bitshuffle` without compression. 0 means the filter's default.
  std::uint32_t block_elements = 0;
  /// The elements whose differences `delta` stores. Floats have 32 or 64 bits.
  DType type = DType::u8;
  Endian endian = Endian::little;
};

/// If a chain only shuffles whole elements or not, deflates, and adds checksums, this gives the
/// size of the shuffled elements, or 1.
std::optional<std::uint32_t> shuffle_before_deflate(std::span<const ChunkCodec> codecs,
                                                    std::size_t element_bytes);

/// Describes a chunk of such a chain, as zlib_stream() does. Throws FileError for a wrong checksum.
std::optional<PackedStream> deflated_stream(std::span<const ChunkCodec> codecs, Bytes stored,
                                            std::uint64_t bytes);

/// Undoes chains of codecs. It keeps its memory between chunks, and serves one thread at a time.
class ChunkDecoder {
 public:
  ChunkDecoder();
  ChunkDecoder(const ChunkDecoder&) = delete;
  ChunkDecoder& operator=(const ChunkDecoder&) = delete;
  ~ChunkDecoder();

  /// Returns the chunk's `size` bytes, or throws FileError. `codecs` are in the writer's order, and
  /// bit i of `skipped` says that the writer left codec i out. The result lies at `to` if that is
  /// not null. Otherwise it is valid until the next call, and as long as `stored` is.
  Bytes decode(std::span<const ChunkCodec> codecs, std::uint32_t skipped, Bytes stored,
               std::size_t size, std::uint8_t* to = nullptr);

  /// The most that a chunk of `size` bytes can take up at any step of its chain.
  static std::uint64_t most_stored_bytes(std::uint64_t size) { return size + size / 4 + 4096; }

 private:
  class Steps;
  std::unique_ptr<Steps> steps_;
};

}  // namespace grayhound::io
