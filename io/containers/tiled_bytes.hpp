#pragma once

#include "io/containers/container.hpp"
#include "io/modules/library.hpp"

namespace grayhound::io {

/// The elements of an array that a module has listed. Where the options allow any order, they come
/// chunk by chunk.
std::unique_ptr<ByteSource> open_stored_array(module::Library library, ContainerFile& file,
                                              const Member& member, const ReadOptions& options);

}  // namespace grayhound::io
