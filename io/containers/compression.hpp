#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/inflater.hpp"
#include "io/file/input.hpp"

namespace grayhound::io {

/// The last three are the bare streams of a zip's members.
enum class Compression : std::uint8_t { gzip, zstd, xz, bzip2, deflate, deflate64, lzma };

/// Compressed data could not be read to its end.
struct StreamError : FileError {
  StreamError(const std::string& cause, std::uint64_t checked, bool cut)
      : FileError(cause), checked_bytes(checked), is_cut(cut) {}

  /// This much of the data came from streams that had ended with the right checksum.
  std::uint64_t checked_bytes;
  /// Whether the data merely stopped. Otherwise some of the bytes after the checked ones are wrong.
  bool is_cut;
};

std::optional<Compression> compression_of_content(Bytes head);
std::optional<Compression> compression_of_name(const std::string& name);

/// "a.f64" for "a.f64.zst", and "a.tar" for "a.tgz". Other names stay as they are.
std::string inner_name(const std::string& name);

/// The data of all the streams that follow each other in `packed`. Only `lzma` needs the data's
/// size, because its stream may lack an end marker.
std::unique_ptr<ByteSource> decompress(Compression compression, Input packed,
                                       InflaterSource* inflaters = nullptr, std::uint64_t size = 0);

}  // namespace grayhound::io
