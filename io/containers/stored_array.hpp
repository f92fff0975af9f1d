#pragma once

#include <memory>
#include <string>

#include "io/array/chunked.hpp"

namespace grayhound::io {

struct Member;
struct StoredArray;

/// What a file says of one axis of an array, besides its name.
struct Dimension {
  /// The array of numbers in the same container that has one value for each index, or null.
  std::shared_ptr<const Member> coordinate;
  bool has_labels = false;  ///< Its coordinate is text, which we do not read.

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(coordinate, has_labels); }
};

/// Rising indices along one axis. They are those of `listed`, unless that is empty. Then they come
/// in blocks of neighbours, each of which begins `stride` after the last.
struct AxisIndices {
  std::uint64_t start = 0, stride = 1, block = 1, size = 0;
  Shape listed;

  [[nodiscard]] std::uint64_t operator[](std::uint64_t i) const {
    return listed.empty() ? start + i / block * stride + i % block : listed[i];
  }

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(start, stride, block, size, listed); }
};

/// A part of a virtual array. It has the elements `from` of the source at the places `to`, both in
/// C order. The two grids have the same number of elements, but may differ in shape.
struct VirtualMapping {
  std::shared_ptr<const StoredArray> source;
  std::vector<AxisIndices> from, to;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(source, from, to); }
};

/// An array in a container, and what it takes to read one that is no plain run of bytes.
struct StoredArray {
  ArrayHeader header;
  /// This is the file's own type, where an attribute gives the header's the other sign.
  std::optional<DType> stored_type;
  /// These names in its container mean it too. Several arrays may share one.
  std::vector<std::string> aliases;
  /// Empty, or one for each axis.
  std::vector<Dimension> dimensions;
  /// As the file words them. Times can be compared only where both agree.
  std::string units, calendar;

  /// If not 0, each index of the first axis begins this many bytes after the last.
  std::uint64_t stride = 0;
  /// Its name in the container's library, if that has to read or check it.
  std::string key;
  /// This is the real path of the file that holds it, if its container only refers to it.
  std::string file;
  /// Members that have the same address in the same file are one array, unless it is 0.
  std::uint64_t address = 0;
  /// If this is not 0, it is the size of a stored element, which the library has to convert.
  std::uint64_t unusual_bytes = 0;
  bool has_checksum = false;
  /// The shape of its chunks, if it is stored in chunks.
  Shape chunk;
  /// Without this, only the container's library can decode the chunks.
  bool has_coding = false;
  ChunkCoding coding;
  /// A virtual array has no data of its own. What no mapping covers is the coding's fill.
  bool is_virtual = false;
  std::vector<VirtualMapping> mappings;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(header, stored_type, aliases, dimensions, units, calendar, stride, key, file, address,
            unusual_bytes, has_checksum, chunk, has_coding, coding, is_virtual, mappings);
  }
};

}  // namespace grayhound::io
