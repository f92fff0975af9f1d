#pragma once

#include <memory>

#include "io/file/input.hpp"

namespace grayhound::io {

/// Bytes in a file or in memory, which can be read at any place. Copies share the bytes.
struct Region {
  std::shared_ptr<const Descriptor> file;
  std::shared_ptr<const ByteVector> memory;  ///< If there is no file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  /// A part that reaches past the end is a truncated file.
  [[nodiscard]] Region part(Extent extent) const;
  [[nodiscard]] std::unique_ptr<ByteSource> bytes() const;
};

/// Room for data that comes from a stream and is needed in another order. The first 32 MiB of a
/// process are memory, and the rest lies in a nameless file in TMPDIR. The room is given back when
/// the last Region of it is gone.
class Scratch {
 public:
  /// Throws FileError if the temporary folder lacks the room.
  explicit Scratch(std::uint64_t size);

  /// Appends the next `size` bytes of an input, and returns where they lie.
  Region take(Input& input, std::uint64_t size);

 private:
  Region region_;
  std::uint8_t* memory_ = nullptr;
  std::uint64_t used_ = 0;
};

}  // namespace grayhound::io
