#pragma once

#include <string>

#include "io/array/array_header.hpp"

namespace grayhound::io {

/// An array in a container, and what it takes to read one that is no plain run of bytes.
struct StoredArray {
  ArrayHeader header;
  /// If not 0, each index of the first axis begins this many bytes after the last.
  std::uint64_t stride = 0;
  /// Its name in the container's library, if that has to read or check it.
  std::string key;
  bool read_by_library = false;
  bool has_checksum = false;
  /// The shape of the pieces that are stored apart, if there are any.
  Shape chunk;
  /// Whether the next two are all that was done to a chunk, so that we can undo it.
  bool filters_are_known = false;
  bool shuffled = false;
  bool deflated = false;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(header, stride, key, read_by_library, has_checksum, chunk, filters_are_known, shuffled,
            deflated);
  }
};

}  // namespace grayhound::io
