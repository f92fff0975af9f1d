#pragma once

#include "io/containers/container.hpp"

// A Zarr store is a tree of groups and arrays in a KeyStore. Each has a small JSON file, and each
// chunk of an array is a file whose name is its index. zarr_metadata.cpp turns the JSON of either
// version into a ZarrNode. zarr.cpp walks the groups to list the arrays as variables, and gives an
// array's chunks to the chunked reader. The members of a store in an archive take the place of its
// files in the archive's listing. Consolidated metadata is only a copy, which may be stale, so it
// is not read.
//
// Irregular chunk grids, shards inside shards, shards that are compressed as a whole, and LZMA's
// raw format are errors.
namespace grayhound::io {

extern const Container kZarr;

/// Whether a folder is a Zarr group or array.
bool is_zarr_folder(const std::string& path);
bool is_zarr_group(const std::string& path);

/// Whether a file of this name inside a store is a part of the store, and so no input by itself.
bool is_zarr_part(std::string_view file_name);

/// Whether a file or folder is a chunk, or a folder of chunks, by its name and what lies above it.
bool is_in_zarr_array(const std::string& path);

/// Whether a file of this name makes its folder a group or an array.
bool is_zarr_metadata(std::string_view file_name);

/// Lists the store that lies in an archive under `prefix`, which is empty or ends with a slash. An
/// array at the top of a container has an empty name.
void list_zarr_in_archive(const Source& archive, const std::string& prefix, const MemberSink& sink);

}  // namespace grayhound::io
