#pragma once

#include "core/raster_index.hpp"
#include "gpu/batch/thread_block.hpp"

// Compressed streams and the pictures that they make, as the kernels see them.
//
// Deflate is decoded in parallel at three levels. The stream's blocks are found by a search for
// their headers (find_blocks.hpp). The threads that decode one block begin at guessed places, and
// correct each other (measure_blocks.hpp). Only then are the places of all tokens known, so that
// they can be written down (write_tokens.hpp), and the matches copied (matches.hpp).
namespace grayhound::gpu::batch {

inline constexpr std::uint32_t kNowhere = ~0U;

/// The blocks that one thread block measures. They reach from the first header that was found in a
/// segment of the data to the beginning of another run. A false header begins a run that no other
/// leads to.
struct Run {
  static constexpr std::uint32_t kSegmentBits = 8 * 16384;

  enum class Ending : std::uint8_t {
    at_run,
    at_last_block,
    /// The next block is damaged, is not all there, or has no room.
    stopped,
  };

  std::uint32_t begin, end;  ///< These count bits. Without a header, it begins nowhere.
  std::uint32_t bytes;
  std::uint32_t offset;  ///< Its bytes go here in the output, or nowhere if the run is false.
  Ending ending;
};

/// The lengths of a block's two Huffman codes.
struct CodeLengths {
  static constexpr std::uint32_t kFirstDistance = 288, kCount = kFirstDistance + 32;

  std::uint8_t of[kCount];
};

/// The part of one block that a thread block decodes at once, with a subsequence for each thread.
struct Stretch {
  static constexpr std::uint32_t kSubsequences = 128;

  std::uint32_t run;
  std::uint32_t offset;  ///< This is the place of its bytes among those of the run.
  std::uint32_t begin;   ///< This counts bits.
  std::uint32_t step;    ///< Each subsequence has so many bits. It is 0 for a stored block.
  std::uint32_t count;   ///< This counts the subsequences, or else the stored bytes.
  CodeLengths lengths;
  /// These are the bits of each subsequence that belong to the token before.
  std::uint8_t overruns[kSubsequences];
  std::uint32_t bytes_before[kSubsequences];
};

/// Eight bytes of the output while they are being worked out. Each has a symbol of 16 bits.
struct alignas(16) Symbols {
  static constexpr std::uint32_t kCount = 8;

  /// The token of the byte before goes on.
  static constexpr std::uint32_t kSame = 0;
  /// The byte is known, and is added to this.
  static constexpr std::uint32_t kLiteral = 256;
  /// A match begins, and its distance less 1 is added to this. Once the matches have been copied,
  /// a place in the window before the chunk is added instead.
  static constexpr std::uint32_t kCopy = 512;
  /// The byte equals the one whose place in the tile is added to this.
  static constexpr std::uint32_t kLink = 0xc000;

  /// A thread block copies the matches of a chunk, one tile after another. Each tile begins with
  /// a token of its own.
  static constexpr std::uint32_t kTileBytes = 4096, kChunkBytes = 64 * kTileBytes;

  std::uint32_t words[kCount / 2];

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t get(std::uint32_t i) const {
    return words[i / 2] >> i % 2 * 16 & 0xffffU;
  }
  /// The symbol must still be zero.
  GRAYHOUND_SHARED void set(std::uint32_t i, std::uint32_t symbol) {
    words[i / 2] |= symbol << i % 2 * 16;
  }
};

/// Sixteen bytes, which move in one access.
struct alignas(16) Quad {
  std::uint32_t words[4];
};

/// What the host learns of a stream. It begins as zeros.
struct StreamReport {
  std::uint32_t doubtful;
  std::uint32_t stretches;  ///< So many were asked for, which may be more than there are.
  std::uint32_t bytes;      ///< So many were unpacked. A piece's window counts too.
  std::uint32_t end;        ///< This is the bit after the last block that was unpacked.
  std::uint32_t has_last_block;
  /// These are the two sums of Adler-32, or else the first is the register of CRC-32.
  std::uint32_t sums[2];

  /// Leaves the stream to the CPU.
  GRAYHOUND_SHARED void doubt() { atomic_or(doubtful, 1); }
};

struct Stream {
  /// A reader of whole Quads may go this far past the last byte.
  static constexpr std::uint32_t kSlackBytes = 80;

  PackedStream packed;
  Slice<const std::uint32_t> data;
  Slice<const std::uint8_t> window;
  // LZW has none of these three.
  Slice<Run> runs;
  Slice<Stretch> stretches;
  Slice<Symbols> symbols;  ///< They begin as zeros.
  Slice<std::uint8_t> bytes;
  /// A chunk of an array ends up here, with the bytes of each element together.
  Slice<std::uint8_t> elements;
  std::uint32_t element_bytes;
  StreamReport* report;

  /// Segments are counted from the word in which the stream begins.
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t first_segment_bit() const {
    return packed.begin / 32 * 32;
  }
  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t segment_of(std::uint32_t bit) const {
    return (bit - first_segment_bit()) / Run::kSegmentBits;
  }
};

/// Rows of bytes. Each row is a whole number of groups, and has room for a multiple of 8 pixels.
struct RowGroups {
  /// A group holds a whole number of pixels of any size that PNG knows.
  struct alignas(16) Group {
    static constexpr std::uint32_t kBytes = 48, kWords = kBytes / 4;

    std::uint32_t words[kWords];
  };

  Slice<Group> groups;
  std::uint32_t across;

  [[nodiscard]] GRAYHOUND_SHARED std::uint32_t pitch() const { return across * Group::kBytes; }
};

/// A PNG or a TIFF. It is all zeros for a JPEG.
struct Raster {
  RasterShape shape;
  Slice<const Stream> streams;
  Slice<const std::uint32_t> palette;
  /// These are the stored samples, without their prediction. They reuse the streams' symbols.
  RowGroups samples;
  /// These are in the host's byte order. They have the same memory, unless there is a palette.
  RowGroups pixels;

  [[nodiscard]] GRAYHOUND_SHARED bool is_png() const {
    return shape.predictor == RasterShape::Predictor::png_filters;
  }
};

}  // namespace grayhound::gpu::batch
