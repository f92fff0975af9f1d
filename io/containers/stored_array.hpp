#pragma once

#include <memory>
#include <string>

#include "io/array/chunked.hpp"

namespace grayhound::io {

struct Member;

/// What a file says of one axis of an array, besides its name.
struct Dimension {
  /// The array of numbers in the same container that has one value for each index, or null.
  std::shared_ptr<const Member> coordinate;
  bool has_labels = false;  ///< Its coordinate is text, which we do not read.

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(coordinate, has_labels); }
};

/// An array in a container, and what it takes to read one that is no plain run of bytes.
struct StoredArray {
  ArrayHeader header;
  /// Empty, or one for each axis.
  std::vector<Dimension> dimensions;
  /// As the file words them. Times can be compared only where both agree.
  std::string units, calendar;

  /// If not 0, each index of the first axis begins this many bytes after the last.
  std::uint64_t stride = 0;
  /// Its name in the container's library, if that has to read or check it.
  std::string key;
  bool has_checksum = false;
  /// The shape of its chunks, if it is stored in chunks.
  Shape chunk;
  /// Without this, only the container's library can decode the chunks.
  bool has_coding = false;
  ChunkCoding coding;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(header, dimensions, units, calendar, stride, key, has_checksum, chunk, has_coding,
            coding);
  }
};

}  // namespace grayhound::io
