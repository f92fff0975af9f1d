#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/array/array_header.hpp"
#include "io/containers/compression.hpp"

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
};

/// The data of a run of hard links. Links may point back in any order, and a compressed tar can
/// only be read forwards, so the data of a whole run is fetched in one pass.
using LinkTargets = std::shared_ptr<const std::vector<Extent>>;

/// One thing in a container.
struct Member {
  enum class Kind : std::uint8_t {
    file,
    array,
    coordinate,  ///< An array that describes the others.
    other,       ///< A symbolic link, or anything else that holds no data of its own.
  };

  Kind kind = Kind::file;
  std::uint8_t container = 0;  ///< Its row in the table of containers.
  /// It is whole, but a cut took the compressor's checksum, so nothing shows that it is right.
  bool checksum_is_lost = false;
  /// Where it begins in the container, once that is decompressed.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// For a member that is compressed by itself.
  std::optional<Compression> compression;
  /// What it takes up in a tar or zip.
  std::uint64_t packed_size = 0;
  /// The parts of a sparse member that are stored, one after another. The rest of it is zeros.
  std::vector<Extent> stored_parts;
  /// A hard link has those of its run, unless its data is too large to be held in memory.
  LinkTargets link_targets;
  std::optional<std::uint32_t> crc;
  std::optional<std::timespec> modified;
  std::shared_ptr<const StoredArray> array;
  std::string error;  ///< Why it cannot be read, if it cannot.
};

}  // namespace grayhound::io
