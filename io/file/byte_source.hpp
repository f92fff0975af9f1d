#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>

#include "io/file/descriptor.hpp"
#include "io/file/mapping.hpp"

namespace grayhound::io {

class ChunkedArray;

/// Where an Input's bytes come from. One that has a size offers read_at(), and any other read().
/// Failures throw FileError.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  [[nodiscard]] virtual std::optional<std::uint64_t> size() const { return std::nullopt; }
  /// Returns at least `least` bytes and at most `most`, unless the data ends first.
  virtual std::size_t read(void* /*to*/, std::size_t /*least*/, std::size_t /*most*/) {
    throw std::logic_error("these bytes are not a stream");
  }
  /// Thread-safe. The bytes lie within the size.
  virtual void read_at(std::uint64_t /*offset*/, void* /*to*/, std::size_t /*size*/) const {
    throw std::logic_error("these bytes are a stream");
  }
  [[nodiscard]] virtual bool decompresses() const { return false; }
  /// Null unless the bytes lie in a large file that can be mapped.
  virtual const Mapping* mapping() { return nullptr; }

  /// Null unless the bytes are the elements of an array that is stored in chunks.
  [[nodiscard]] virtual const ChunkedArray* chunked() const { return nullptr; }

  /// Throws if what was read cannot be trusted.
  virtual void verify() const {}
  /// Holds all the bytes, read or not, against their checksum, if they have one.
  virtual void check_whole() {}
};

/// A pipe or a device, from where it stands.
std::unique_ptr<ByteSource> stream_bytes(Descriptor file);

/// A part of a regular file.
std::unique_ptr<ByteSource> file_bytes(std::shared_ptr<const Descriptor> file, std::uint64_t offset,
                                       std::uint64_t size);

/// `owner` keeps the memory alive, unless the caller does.
std::unique_ptr<ByteSource> memory_bytes(Bytes bytes, std::shared_ptr<const void> owner = {});

}  // namespace grayhound::io
