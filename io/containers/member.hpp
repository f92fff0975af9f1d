#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/containers/compression.hpp"
#include "io/containers/stored_array.hpp"
#include "io/file/region.hpp"

namespace grayhound::io {

struct Source;

/// The parts of a sequential container that are needed out of order, by hard links or by a shuffled
/// list. The first read of one copies them all to a Scratch, in one pass.
struct Gathering {
  std::vector<Extent> parts;

  mutable std::mutex mutex;
  mutable bool is_done = false;
  mutable std::map<Extent, Region> copies;

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) { archive(parts); }
};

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
  /// Its container can only be read from the start, as a compressed one can.
  bool is_sequential = false;
  /// Its container, if that is itself a member of an archive.
  std::shared_ptr<const Source> holder;
  /// Where it begins in the container, once that is decompressed.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// For a member that is compressed by itself.
  std::optional<Compression> compression;
  /// What it takes up in its container, if it is one run of bytes there.
  std::uint64_t packed_size = 0;
  /// The parts of a sparse member that are stored, one after another. The rest of it is zeros.
  std::vector<Extent> stored_parts;
  /// If it has one, that includes its offset and packed size.
  std::shared_ptr<const Gathering> gathering;
  std::optional<std::uint32_t> crc;
  std::optional<std::timespec> modified;
  std::shared_ptr<const StoredArray> array;
  std::string error;  ///< Why it cannot be read, if it cannot.

  /// Lists the fields that the ranks of a cluster send each other.
  void fields(auto& archive) {
    archive(kind, container, checksum_is_lost, is_sequential, holder, offset, size, compression,
            packed_size, stored_parts, gathering, crc, modified, array, error);
  }
};

}  // namespace grayhound::io
