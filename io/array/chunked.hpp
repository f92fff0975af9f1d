#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/buffer.hpp"
#include "io/array/array_header.hpp"
#include "io/array/chunk_codecs.hpp"
#include "io/file/byte_source.hpp"

// The one reader of arrays that are stored in chunks. A format supplies a ChunkSource, which gives
// the stored bytes of one chunk, and a ChunkCoding, which says how to decode them. open_chunks()
// joins the two into a ChunkedArray, from which any thread can read any box. Where only a format's
// library can decode, the format derives from ChunkedArray itself. in_c_order() then wraps either
// kind as a ByteSource, for readers that want the elements one after another.
namespace grayhound::io {

/// A chunk that a GPU can inflate.
struct DeflatedChunk {
  Bytes data;
  PackedStream stream;
};

class ChunkedArray {
 public:
  /// Without a `chunk` shape, the array counts as stored in chunks of a block's size.
  ChunkedArray(const ArrayHeader& header, Shape chunk);
  ChunkedArray(const ChunkedArray&) = delete;
  ChunkedArray& operator=(const ChunkedArray&) = delete;
  virtual ~ChunkedArray() = default;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t element_bytes() const { return element_bytes_; }
  /// The regular grid of blocks that are best read at once. A block is one chunk, or a group of up
  /// to about a thousand small ones. It is never larger than the array.
  [[nodiscard]] const Shape& block_shape() const { return block_; }

  /// Gives the stored elements of a box within the array, densely and in C order. It decodes only
  /// the chunks that the box touches, but each of them whole. Thread-safe.
  void read_box(const Box& box, void* to) const;
  /// The memory that read_box() holds besides `to`, for a box within one block.
  [[nodiscard]] virtual std::uint64_t working_bytes() const = 0;
  /// Throws FileError if the file holds so few chunks that over 64 GiB or 10 million chunks of the
  /// box were never written. Call it once with all that is to be read.
  void require_written(const Box& box) const;

  [[nodiscard]] const Shape& chunk_shape() const { return chunk_; }
  /// If the chunks are in C order and deflated, this is as for shuffle_before_deflate().
  [[nodiscard]] virtual std::optional<std::uint32_t> deflated_shuffle() const {
    return std::nullopt;
  }
  /// Fetches the chunk of such an array that holds an element. Gives nothing if only read_box() can
  /// give it. Thread-safe.
  virtual std::optional<DeflatedChunk> fetch_deflated(const Shape& /*element*/,
                                                      Buffer& /*memory*/) const {
    return std::nullopt;
  }

 protected:
  /// As read_box(), for a box that is not empty and lies within one block.
  virtual void read_in_block(const Box& box, std::uint8_t* to) const = 0;
  /// As for a ChunkSource.
  [[nodiscard]] virtual bool has_written(std::uint64_t chunks) const = 0;

 private:
  Shape shape_, chunk_, block_;
  std::size_t element_bytes_;
};

/// Calls `visit` with each part of a box that lies in one cell of a regular grid, in C order.
void for_each_part(const Box& box, const Shape& cell, const std::function<void(const Box&)>& visit);

/// How the elements of a chunk became its stored bytes. A chunk at the array's edge is stored
/// whole.
struct ChunkCoding {
  /// A chunk is stored in C order of these axes, so Fortran order is n-1, ..., 0. Empty means
  /// 0, ..., n-1.
  std::vector<std::uint32_t> axis_order;
  /// In the order in which the writer applied them.
  std::vector<ChunkCodec> codecs;
  /// The stored element of a chunk that was never written. Empty means zeros.
  ByteVector fill;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(axis_order, codecs, fill); }
};

struct StoredChunk {
  Bytes bytes;
  std::uint32_t skipped_codecs = 0;  ///< Bit i says that the writer left codec i out.
};

/// Where an array's chunks are stored. Both functions are thread-safe.
class ChunkSource {
 public:
  ChunkSource() = default;
  ChunkSource(const ChunkSource&) = delete;
  ChunkSource& operator=(const ChunkSource&) = delete;
  virtual ~ChunkSource() = default;

  /// Gives nothing for a chunk that was never written. `index` counts chunks along each axis, and
  /// `memory` may be used for the bytes.
  virtual std::optional<StoredChunk> fetch(const Shape& index, Buffer& memory) const = 0;
  /// Whether the array has at least this many written chunks. Only a very large read asks, so the
  /// answer may take a pass over the chunks' names. It may err towards true.
  [[nodiscard]] virtual bool has_written(std::uint64_t chunks) const = 0;
};

/// The array must not be empty, and `chunk` and `coding` must have its rank and type. Throws
/// FileError for a chunk shape that is empty or past the limit of 4 GiB.
std::unique_ptr<ChunkedArray> open_chunks(const ArrayHeader& header, const Shape& chunk,
                                          ChunkCoding coding, std::unique_ptr<ChunkSource> source);

/// The elements as bytes, whose chunked() is the array. Reading them asks require_written() of the
/// whole array.
std::unique_ptr<ByteSource> in_c_order(std::unique_ptr<ChunkedArray> array);

}  // namespace grayhound::io
