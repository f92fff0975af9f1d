#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/containers/compression.hpp"
#include "io/containers/stored_array.hpp"

namespace grayhound::io {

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

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(kind, container, checksum_is_lost, offset, size, compression, packed_size, stored_parts,
            link_targets, crc, modified, array, error);
  }
};

}  // namespace grayhound::io
