#pragma once

#include <optional>
#include <vector>

#include "core/buffer.hpp"
#include "io/deflate/block_writer.hpp"

namespace grayhound::io::deflating {

/// Whether predicted pixels look like those of a photograph or a scan. Flat pictures are mostly
/// long matches, and samples that were widened from 8 bits are mostly short ones.
bool has_few_matches(Bytes part, std::size_t sample_bytes);

/// Makes zlib streams of predicted pixels. In a photograph or a scan, those hold few matches that
/// are shorter than their literals, so this looks for matches ever less often while it finds none
/// that pays. That is two to three times as fast as ISA-L and libdeflate at their first levels, and
/// a little smaller. Any other part goes to ISA-L.
class QuickDeflater {
 public:
  /// Gives the next bytes of the stream, which stay valid until the next call. After the last part,
  /// a new stream begins. No match reaches into an earlier part.
  Bytes compress(Bytes part, std::size_t sample_bytes, bool is_last);

 private:
  void write_own_blocks(Bytes part, bool is_last);
  /// They must fit before `end`.
  void write_isal_blocks(Bytes part, bool is_last, const std::uint8_t* end);
  /// Finds the sequences of one block, which begins at `place`. Returns where it ends.
  std::size_t find_sequences(Bytes part, std::size_t place);

  /// This has the last place of each hash of four bytes, modulo 2^16.
  std::vector<std::uint16_t> places_;
  std::vector<Sequence> sequences_;
  Buffer isal_memory_;
  Buffer output_;
  BitSink sink_;
  /// It is set while a stream is open.
  std::optional<std::uint32_t> adler_;
};

}  // namespace grayhound::io::deflating
