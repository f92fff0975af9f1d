#pragma once

#include <cstdio>
// jpeglib.h needs <cstdio> first.
#include <jpeglib.h>

#include "io/file/file_view.hpp"
#include "io/formats/long_jump.hpp"

namespace grayhound::io::jpeg {

/// Gives libjpeg a file a part at a time. Past the end it warns and gives an end marker, as
/// libjpeg's own source managers do.
class SourceManager : public jpeg_source_mgr {
 public:
  /// Both must outlive the manager. A failed read leaves libjpeg through `jump`.
  SourceManager(const FileView& file, LongJump& jump);

  /// The offset of the first byte that libjpeg has not taken.
  [[nodiscard]] std::uint64_t position() const {
    return end_ - std::min<std::uint64_t>(end_, bytes_in_buffer);
  }

 private:
  void fill(j_decompress_ptr state);
  void skip(j_decompress_ptr state, std::size_t bytes);

  const FileView& file_;
  LongJump& jump_;
  ByteVector room_;
  std::uint64_t end_ = 0;  ///< Of the parts that libjpeg has been given.
};

}  // namespace grayhound::io::jpeg
