#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/buffer.hpp"
#include "io/file/byte_source.hpp"

namespace grayhound::io {

struct ArrayHeader;
struct DecodedPixels;

/// Reads a ByteSource, in order or at any place. Failures throw FileError.
class Input {
 public:
  /// "-" is standard input.
  explicit Input(std::string path);
  /// An open file, from its start. `path` is only its name.
  Input(std::string path, Descriptor file);
  /// `contents` must outlive the object.
  Input(std::string path, Bytes contents);

  /// `header` describes the bytes, if they are the elements of a container's array.
  Input(std::string path, std::unique_ptr<ByteSource> source, bool is_stream = false,
        std::shared_ptr<const ArrayHeader> header = {});

  /// Stands for a file that has been decoded already, and has no bytes.
  Input(std::string path, const DecodedPixels& decoded);

  /// Its extension may say what the bytes are.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Standard input, a pipe or a device: something whose name says nothing of its content.
  [[nodiscard]] bool is_stream() const { return stream_; }
  /// Known exactly where read_at() works.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] const ArrayHeader* array_header() const { return header_.get(); }
  [[nodiscard]] const DecodedPixels* decoded() const { return decoded_; }
  [[nodiscard]] const ByteSource& source() const { return *source_; }

  /// The next `size` bytes, or all that are left. Valid until the next peek() or read.
  Bytes peek(std::size_t size);
  /// Whatever can be had cheaply, and nothing only at the end. Valid as long as a peek() is.
  Bytes peek_some();
  /// Returns less than `size` only at the end.
  std::size_t read(void* to, std::size_t size);
  void read_exactly(void* to, std::size_t size);
  /// Returns less than `size` only at the end.
  std::uint64_t skip(std::uint64_t size);

  /// Thread-safe, and leaves position() alone. Past the end is a truncated file.
  void read_at(std::uint64_t offset, void* to, std::size_t size) const;
  /// Makes size() and read_at() work for a pipe or a decompressor, by copying all the rest of it.
  /// A large copy goes to a temporary file. The bytes before position() then read as zeros.
  void make_seekable();
  /// The whole file, after make_seekable(). A large one is mapped, so that reading its header costs
  /// little.
  Bytes contents();
  /// Sets the size past which contents() refuses compressed data.
  void limit_unpacked(std::uint64_t bytes) { most_unpacked_ = bytes; }
  /// Null for a pipe, a small file, or one that cannot be mapped.
  const Mapping* mapping() { return (spool_ ? spool_ : source_)->mapping(); }

  /// Throws if what was read cannot be trusted, because the file shrank or a mapped read failed.
  void verify() const;
  /// The same, and also if any byte, read or not, fails a checksum. Ends all reading.
  void finish();

 private:
  void examine(Descriptor file);
  std::size_t fetch(void* to, std::size_t least, std::size_t most, std::uint64_t offset);
  bool copy_stream(std::uint64_t most);
  bool spool_stream(std::uint64_t most);

  std::string path_;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<ByteSource> spool_;  ///< The temporary copy of a large stream.
  std::shared_ptr<const ArrayHeader> header_;
  const DecodedPixels* decoded_ = nullptr;
  bool stream_ = false;
  bool finished_ = false;
  std::optional<std::uint64_t> size_;
  std::uint64_t position_ = 0;
  std::uint64_t most_unpacked_ = std::uint64_t{512} << 20U;
  Buffer ahead_memory_;
  Bytes ahead_;  ///< Bytes from position() on that are in memory already.
  Buffer whole_memory_;
  ByteVector stream_memory_;
  std::optional<Bytes> whole_;
};

}  // namespace grayhound::io
