#pragma once

#include "io/containers/key_store.hpp"
#include "io/containers/variables.hpp"

namespace grayhound::io {

/// Several chunks in one file, with an index of their offsets and sizes.
struct ZarrShards {
  /// The number of chunks along each axis of a shard.
  Shape chunks;
  /// The entries of the index from one chunk to the next along each axis.
  Shape strides;
  std::uint64_t count = 1;  ///< Of the chunks in a shard.
  bool index_is_first = false;
  Endian index_endian = Endian::little;
  std::vector<ChunkCodec> index_checksums;
};

/// A group or an array, of either version.
struct ZarrNode {
  bool is_group = false;
  /// A group has only attributes. The name and the axes' coordinates are left to the caller.
  Variable variable;
  /// The name of a chunk's file is its index, with this between the axes.
  char separator = '.';
  bool key_begins_with_c = false;
  std::optional<ZarrShards> shards;
};

/// Nothing if no node lies under `prefix`. One that cannot be read is an array with an error.
std::optional<ZarrNode> read_zarr_node(const KeyStore& store, const std::string& prefix);

}  // namespace grayhound::io
